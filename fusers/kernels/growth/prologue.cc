#include "fusers/kernels/growth/prologue.h"

#include <algorithm>
#include <cstdint>
#include <set>

#include "fusers/kernels/rewriting/quantized_products.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/segment.h"

namespace sinter {
namespace {

// A layer norm with its casts, weights and views, and a residual before it.
constexpr std::size_t kMostNodes = 48;
// With a depth that the widest vectors do not fit, the product alone is faster, since it can peel its rows.
constexpr std::int64_t kDepthStep = 8;

bool can_precede(const Graph& graph, const Node& node, std::int64_t depth) {
  if (node.op_class() == OpClass::kReduction) {
    return node.elements() == 1 && graph.operand(node).elements() == depth && node.dtype == graph.operand(node).dtype;
  }
  const bool is_plain = node.op == Op::kView || is_plain_elementwise(node);
  return is_plain && !node.copy && (node.elements() == 1 || node.elements() == depth);
}

}  // namespace

bool is_read_by_rows(const Auction& auction, const Node& matmul, int side) {
  if (is_quantized(auction, matmul.operands[side])) return false;
  const Node& matrix = auction.graph().operand(matmul, side);
  if (matrix.op != Op::kView || !auction.is_open(matmul.operands[side])) return side == 0;
  return matrix.view().strides[matrix.shape.size() - 1 - side] == 1;
}

std::vector<NodeId> find_prologue(const Auction& auction, std::span<const NodeId> matmuls) {
  const Graph& graph = auction.graph();
  const Node& product = graph[matmuls.front()];
  const std::int64_t depth = graph.operand(product).shape.back();
  const int side = graph.operand(product).elements() == depth ? 0 : 1;
  if (graph.operand(product, side).elements() != depth || depth % kDepthStep != 0 ||
      !is_read_by_rows(auction, product, 1 - side) ||
      !suits_rows_in_turn(product.elements(), depth, auction.costs().device())) {
    return {};
  }
  // Users come before their operands, so all those of a node have been judged when its turn comes.
  std::vector<NodeId> nodes;
  const auto is_inside = [&](NodeId user) {
    return std::ranges::count(matmuls, user) > 0 || std::ranges::count(nodes, user) > 0;
  };
  for (std::set<NodeId> reached{product.operands[side]}; !reached.empty() && nodes.size() < kMostNodes;) {
    const NodeId id = reached.extract(std::prev(reached.end())).value();
    if (!auction.is_open(id) || auction.is_demanded(id) || !can_precede(graph, graph[id], depth) ||
        !std::ranges::all_of(auction.users(id), is_inside)) {
      continue;
    }
    nodes.push_back(id);
    reached.insert(graph[id].operands.begin(), graph[id].operands.end());
  }
  if (std::ranges::none_of(nodes, [&](NodeId id) { return graph[id].op_class() == OpClass::kReduction; })) return {};
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace sinter
