#include "fusers/kernels/growth/recomputation.h"

namespace sinter {
namespace {

// The nodes and the arithmetic of a producer that is recomputed in preference to being stored.
constexpr int kCheapNodes = 8;
constexpr int kCheapCost = 16;

}  // namespace

std::optional<std::int64_t> cheaply_read_bytes(const Auction& auction, NodeId id) {
  const Graph& graph = auction.graph();
  SmallVector<NodeId, 2 * kCheapNodes> stack{id};
  int cost = 0;
  std::int64_t bytes = 0;
  for (int visited = 0; !stack.empty(); ++visited) {
    const NodeId next = stack.back();
    stack.pop_back();
    const Node& node = graph[next];
    if (!auction.is_open(next) || (next != id && auction.is_demanded(next))) {
      bytes += node.bytes();
      continue;
    }
    if (visited >= kCheapNodes || node.op == Op::kTake || node.op == Op::kDequantize ||
        node.op_class() > OpClass::kElementwise)
      return std::nullopt;
    cost += info(node.op).cost;
    for (const NodeId operand : node.operands) stack.push_back(operand);
  }
  return cost <= kCheapCost ? std::optional(bytes) : std::nullopt;
}

bool is_cheap(const Auction& auction, NodeId id) {
  const Graph& graph = auction.graph();
  const std::optional<std::int64_t> bytes = cheaply_read_bytes(auction, id);
  return bytes && *bytes <= graph[id].bytes();
}

bool suits_an_epilogue(const Auction& auction, NodeId id) {
  const Graph& graph = auction.graph();
  SmallVector<NodeId, 2 * kMostEpilogueNodes> reached{id};
  for (std::size_t next = 0; next < reached.size() && next < kMostEpilogueNodes; ++next) {
    const Node& node = graph[reached[next]];
    if (!auction.is_open(reached[next]) || node.elements() != graph[id].elements()) continue;
    if (node.op == Op::kMatmul) return true;
    if (node.op == Op::kBarrier || (node.op != Op::kView && node.op_class() != OpClass::kElementwise)) continue;
    for (const NodeId operand : node.operands) reached.push_back(operand);
  }
  return false;
}

}  // namespace sinter
