#include "passes/rounding.h"

#include <algorithm>
#include <vector>

namespace sinter {
namespace {

/// Whether the op would give away that an f16 or bf16 operand has more precision than its dtype.
bool needs_exact_operands(const Node& node) {
  return node.strict || info(node.op).result != ResultRule::kSame || node.op == Op::kMatmul || node.op == Op::kScatter;
}

bool moves(const Node& node) { return node.op_class() == OpClass::kMovement || node.op == Op::kBarrier; }

/// Whether each element of the result is an element of an operand, but for its sign.
bool selects(const Node& node) {
  constexpr Op kSelecting[] = {Op::kMax, Op::kMin, Op::kMaximum, Op::kMinimum, Op::kWhere, Op::kAbs, Op::kNegative};
  return moves(node) || std::ranges::count(kSelecting, node.op) > 0;
}

}  // namespace

void mark_rounded(Graph& graph, std::span<const NodeId> stored) {
  constexpr int kMany = 2;  // Counting stops here, since a chain of concats could double the count at each step.
  std::vector<int> uses(graph.size());
  std::vector<bool> has_rounded_copy(graph.size());
  for (Node& node : graph.nodes) node.rounded |= node.strict || node.held;
  for (const NodeId id : stored) graph[id].rounded = true;

  for (NodeId id = graph.size(); id-- > 0;) {
    Node& node = graph[id];
    node.rounded |= node.op == Op::kMultiply && is_floating(node.dtype) && uses[id] == kMany;
    node.rounded |= has_rounded_copy[id] && is_half(node.dtype) && uses[id] == kMany;
    const bool copies = selects(node) && (node.rounded || has_rounded_copy[id]);
    for (const NodeId operand : node.operands) {
      uses[operand] = std::min(kMany, uses[operand] + (moves(node) ? uses[id] : 1));
      if (copies) has_rounded_copy[operand] = true;
      Node& source = graph[operand];
      source.rounded |= moves(node) ? node.rounded : is_half(source.dtype) && needs_exact_operands(node);
    }
  }
}

}  // namespace sinter
