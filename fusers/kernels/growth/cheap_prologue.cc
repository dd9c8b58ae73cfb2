#include "fusers/kernels/growth/cheap_prologue.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>

#include "fusers/kernels/growth/prologue.h"
#include "fusers/kernels/rewriting/quantized_products.h"
#include "fusers/kernels/rewriting/thin_products.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/nhwc_relayout/channels.h"
#include "fusers/segment.h"
#include "ir/block_format.h"

namespace sinter {
namespace {

// Enough to dequantise by groups, with a zero point. The code is emitted for every vector that a thread fetches.
constexpr std::size_t kMostNodes = 24;
constexpr int kMostCost = 16;
// On tensor cores a computed operand cannot be fetched ahead. So a workgroup, of which a multiprocessor has two, waits
// for memory at each step of its tile along the depth.
constexpr double kFetchSeconds = 0.5e-6;
constexpr std::int64_t kStepDepth = 64;
constexpr std::int64_t kTileResults = std::int64_t{128} * 128;
constexpr std::int64_t kGroupsPerUnit = 2;
// A GPU thread has so many rows of a quantized matrix, which share the work on the vector.
constexpr int kRowsPerThread = 4;

/// The open nodes from which an operand is made.
struct Prologue {
  std::vector<NodeId> nodes;
  /// The last elementwise op, which would otherwise be stored.
  NodeId result = 0;
  int cost = 0;
};

bool is_in_memory(const Auction& auction, NodeId id) {
  return !auction.is_open(id) || auction.graph()[id].copy || auction.graph()[id].op == Op::kBarrier;
}

enum class Extent : std::uint8_t { kToMemory, kToWidening };

// Null if an op is needed elsewhere, or follows from a kernel that is yet to be chosen and could do it just once. No
// kernel widens its result for another, so that much is worth having by itself.
std::optional<Prologue> trace_back(const Auction& auction, std::span<const NodeId> matmuls, NodeId operand,
                                   Extent extent) {
  const Graph& graph = auction.graph();
  Prologue prologue;
  std::vector<NodeId> own(matmuls.begin(), matmuls.end());
  const auto is_own = [&](NodeId id) { return std::ranges::count(own, id) > 0; };
  // Users come before their operands, so all those of a node have been judged when its turn comes.
  for (std::set<NodeId> reached{operand}; !reached.empty();) {
    const NodeId id = reached.extract(std::prev(reached.end())).value();
    if (is_in_memory(auction, id)) continue;
    const Node& node = graph[id];
    if (!auction.is_demanded(id) && std::ranges::all_of(auction.users(id), is_own)) own.push_back(id);
    if (!is_view_or_fill(node) && !is_pad(graph, node)) {
      if (node.op == Op::kDequantize) {
        prologue.nodes.push_back(id);
        continue;
      }
      if (!is_plain_elementwise(node) || !is_own(id)) return std::nullopt;
      prologue.result = std::max(prologue.result, id);
      prologue.cost += info(node.op).cost;
    }
    prologue.nodes.push_back(id);
    if (prologue.nodes.size() > kMostNodes || prologue.cost > kMostCost) return std::nullopt;
    if (extent == Extent::kToWidening && is_plain_elementwise(node)) {
      if (!widens(graph, node)) return std::nullopt;
      continue;
    }
    reached.insert(node.operands.begin(), node.operands.end());
  }
  return prologue.cost > 0 ? std::optional(prologue) : std::nullopt;
}

// The cost model counts a buffer once, but every tile would read each of them, and not all the same way round.
bool reads_one_matrix(const Auction& auction, const Prologue& prologue) {
  const Graph& graph = auction.graph();
  std::set<NodeId> matrices;
  for (const NodeId id : prologue.nodes) {
    if (!is_plain_elementwise(graph[id])) continue;
    for (const NodeId operand : graph[id].operands) {
      NodeId source = operand;
      while (!is_in_memory(auction, source) && graph[source].op == Op::kView) source = graph[source].operands[0];
      if (is_in_memory(auction, source) && graph[source].elements() >= graph[prologue.result].elements()) {
        matrices.insert(operand);
      }
    }
  }
  return matrices.size() <= 1;
}

bool becomes_reduction(const Auction& auction, const Node& matmul) {
  const DeviceProperties& device = auction.costs().device();
  const std::int64_t rows = matmul.shape[matmul.shape.size() - 2];
  const std::int64_t lines = std::min(rows, matmul.shape.back());
  return lines <= most_thin_lines(matmul.dtype, device) &&
         (lines == 1 || is_read_by_rows(auction, matmul, lines == rows ? 1 : 0));
}

bool has_blocks_written_out(const Auction& auction, const Node& matmul) {
  const std::int64_t rows = matmul.shape[matmul.shape.size() - 2];
  return (rows <= kMostQuantizedLines && is_quantized(auction, matmul.operands[1])) ||
         (matmul.shape.back() <= kMostQuantizedLines && is_quantized(auction, matmul.operands[0]));
}

// What a device loses by a computed operand, beyond the arithmetic that the cost model counts.
double lost_seconds(const Auction& auction, std::span<const NodeId> matmuls, const Prologue& prologue) {
  const DeviceProperties& device = auction.costs().device();
  const Node& matmul = auction.graph()[matmuls.front()];
  const std::int64_t results = matmul.elements() * std::ssize(matmuls);
  const std::int64_t depth = auction.graph().operand(matmul).shape.back();
  const double terms = static_cast<double>(results) * static_cast<double>(depth);
  // A reduction has no tiles, and computes its operands for every term.
  if (has_blocks_written_out(auction, matmul)) {
    const int sharing = device.target.kind == DeviceKind::kCpu ? 1 : kRowsPerThread;
    return terms * prologue.cost / sharing / device.flops_per_second;
  }
  if (becomes_reduction(auction, matmul)) return terms * prologue.cost / device.flops_per_second;
  if (device.target.kind != DeviceKind::kCuda || !is_half(matmul.dtype)) return 0;
  const std::int64_t turns = ceil_divide(results, kTileResults * kGroupsPerUnit * device.compute_units);
  const double waiting = static_cast<double>(turns * ceil_divide(depth, kStepDepth)) * kFetchSeconds;
  // A large product goes at about half its speed.
  return std::max(waiting, 2 * terms / std::max(device.matrix_flops_per_second, device.flops_per_second));
}

bool saves_time(const Auction& auction, std::span<const NodeId> matmuls, const Prologue& prologue) {
  const Graph& graph = auction.graph();
  const auto seconds = [&](std::span<const NodeId> outputs, const auto& is_included) {
    std::vector<NodeId> nodes(outputs.begin(), outputs.end());
    std::ranges::copy_if(prologue.nodes, std::back_inserter(nodes), is_included);
    sort_and_deduplicate(nodes);
    return auction.costs().seconds(CostModel::work(graph, nodes, outputs));
  };
  const double fused = seconds(matmuls, [](NodeId) { return true; }) + lost_seconds(auction, matmuls, prologue);
  const double storing = seconds({&prologue.result, 1}, [&](NodeId id) { return id < prologue.result; });
  const double reading =
      seconds(matmuls, [&](NodeId id) { return id > prologue.result || graph[id].operands.empty(); });
  return fused < storing + reading;
}

}  // namespace

std::vector<NodeId> find_cheap_prologues(const Auction& auction, std::span<const NodeId> matmuls) {
  // The kernel before a convolution's operand also changes its layout, which gathering would do far more slowly.
  if (is_in_convolution(auction.graph()[matmuls.front()])) return {};
  std::vector<NodeId> nodes;
  const auto consider = [&](NodeId operand) {
    std::optional<Prologue> prologue = trace_back(auction, matmuls, operand, Extent::kToMemory);
    if (!prologue) prologue = trace_back(auction, matmuls, operand, Extent::kToWidening);
    if (prologue && reads_one_matrix(auction, *prologue) && saves_time(auction, matmuls, *prologue)) {
      nodes.insert(nodes.end(), prologue->nodes.begin(), prologue->nodes.end());
    }
  };
  consider(auction.graph()[matmuls.front()].operands[0]);
  for (const NodeId id : matmuls) consider(auction.graph()[id].operands[1]);
  return nodes;
}

}  // namespace sinter
