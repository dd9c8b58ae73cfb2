// Local rules that keep every bit. None of them knows the value of a scalar.
#include <cstddef>
#include <optional>
#include <utility>

#include "fusers/segment.h"
#include "ir/view.h"
#include "passes/rewrite.h"

namespace sinter {
namespace {

void become(Node& node, Op op, SmallVector<NodeId, 3> operands, Attributes attributes) {
  node.op = op;
  node.operands = std::move(operands);
  node.attributes = std::move(attributes);
}

/// A reduction of one element at a time is that element. A float sum is not: it makes 0 of -0.
void simplify_reduction(const Graph& graph, Node& node) {
  if (graph.operand(node).elements() != node.elements()) return;
  if (node.op == Op::kArgMax || node.op == Op::kArgMin) {
    become(node, Op::kConstant, {}, {0});
  } else if (node.op != Op::kSum || !is_floating(node.dtype)) {
    become(node, Op::kView, node.operands, view_attributes({node.shape, contiguous_strides(node.shape)}));
  }
}

/// A view of a view is one view where the maps compose, and a view of a uniform value is that value in a new shape.
void simplify_view(const Graph& graph, Node& node) {
  while (graph.operand(node).op == Op::kView && !graph.operand(node).copy) {
    const Node& inner = graph.operand(node);
    const std::optional<View> composed = compose(node.view(), inner.view());
    if (!composed) return;
    node.strict |= inner.strict;
    become(node, Op::kView, inner.operands, view_attributes(*composed));
  }
  const Node& source = graph.operand(node);
  if (source.op == Op::kScalar || source.op == Op::kConstant) become(node, source.op, {}, source.attributes);
  // Uniform values and inputs as they are need no copy.
  if (node.op != Op::kView || (source.op == Op::kInput && only_reshapes(graph, node))) node.copy = false;
}

/// Gives equal maps equal attributes, so that `merge_duplicates` sees them as one.
void clear_unused_strides(Node& view) {
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) view.attributes[axis + 1] = 0;
  }
}

/// The earlier node that has the same value, if a rule knows of one.
std::optional<NodeId> equal_value(const Graph& graph, const Node& node) {
  if (node.operands.empty() || node.copy) return std::nullopt;
  const NodeId first = node.operands[0];
  const auto first_if = [&](bool same) { return same ? std::optional(first) : std::nullopt; };
  switch (node.op) {
    case Op::kView:
      return first_if(node.shape == graph[first].shape && only_reshapes(graph, node));
    case Op::kConcat:
      return first_if(node.operands.size() == 1);
    case Op::kCast:
    case Op::kBitcast:
      return first_if(node.dtype == graph[first].dtype);
    case Op::kNegative:
    case Op::kNot:
      if (graph[first].op != node.op || graph[first].strict != node.strict) return std::nullopt;
      return graph[first].operands[0];
    case Op::kBarrier:  // What is in memory anyway needs no copy.
      return first_if(graph[first].op == Op::kBarrier || graph[first].op == Op::kInput);
    case Op::kAbs:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kTrunc:
    case Op::kRound:
      return first_if(graph[first].op == node.op);
    default:
      return std::nullopt;
  }
}

/// A strict op rounds, so it does something even as an identity, unless its value is rounded already.
bool can_stand_for(const Node& value, const Node& node) {
  return !node.strict || value.strict || value.op_class() == OpClass::kSource || !is_floating(value.dtype);
}

}  // namespace

Renaming simplify(Graph& graph) {
  Renaming renaming(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    apply_renaming(node.operands, renaming);
    if (node.op_class() == OpClass::kReduction) simplify_reduction(graph, node);
    if (node.op == Op::kView) simplify_view(graph, node);
    if (node.op == Op::kView) clear_unused_strides(node);
    if (is_view_or_fill(node)) node.repetition = node.op == Op::kView ? graph.operand(node).repetition : 0;
    const std::optional<NodeId> equal = equal_value(graph, node);
    renaming[id] = equal && can_stand_for(graph[*equal], node) ? *equal : id;
    graph[renaming[id]].held |= node.held;
    graph[renaming[id]].rounded |= node.rounded;
  }

  // Whoever holds a view holds its source's bits, even if the view itself has now lost its users.
  for (NodeId id = graph.size(); id-- > 0;) {
    if (graph[id].op == Op::kView) graph[graph[id].operands[0]].held |= graph[id].held;
  }
  // A reshape has the bytes of its operand, so it needs no buffer of its own.
  for (NodeId id = 0; id < graph.size(); ++id) {
    const bool is_alias = renaming[id] == id && !graph[id].copy && only_reshapes(graph, graph[id]);
    renaming[id] = renaming[is_alias ? graph[id].operands[0] : renaming[id]];
  }
  apply_renaming(graph.outputs, renaming);
  return renaming;
}

}  // namespace sinter
