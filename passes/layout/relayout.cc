#include "passes/layout/relayout.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "ir/view.h"

namespace sinter {
namespace {

Shape permuted(const Shape& values, const AxisOrder& order) {
  Shape result;
  for (const int axis : order) result.push_back(values[axis]);
  return result;
}

View permuted(const View& view, const AxisOrder& order) {
  return {permuted(view.shape, order), permuted(view.strides, order), view.offset};
}

View whole(const Shape& shape) { return {shape, contiguous_strides(shape)}; }

/// The view that gives `shape` back from a value whose axes are in `order`.
View unpermuting(const Shape& shape, const AxisOrder& order) {
  const Strides steps = contiguous_strides(permuted(shape, order));
  View view = whole(shape);
  for (std::size_t position = 0; position < order.size(); ++position) view.strides[order[position]] = steps[position];
  return view;
}

/// The order of a reduction's result, given that of its operand.
AxisOrder order_of_result(const Node& reduction, const AxisOrder& order) {
  if (reduction.shape.size() == order.size()) return order;
  AxisOrder result;
  for (const int axis : order) {
    const auto kept_before = [&](int other) { return other < axis && !reduction.reduces(other); };
    if (!reduction.reduces(axis)) result.push_back(static_cast<int>(std::ranges::count_if(order, kept_before)));
  }
  return result;
}

/// Builds the new graph, node by node.
class Rewriter {
 public:
  explicit Rewriter(const Graph& graph) : old_(graph), values_(graph.size()) {
    new_.nodes.reserve(3 * graph.nodes.size());  // A reordered op comes with views of its operands and its result.
  }

  /// Returns the node that has the bytes of the old one.
  NodeId keep(NodeId id) {
    Node node = old_[id];
    if (node.op == Op::kView) return values_[id].plain = append_view(node, node.operands[0], node.view());
    for (NodeId& operand : node.operands) operand = values_[operand].plain;
    return values_[id].plain = append(std::move(node));
  }

  /// Returns the node that has the bytes of the old one.
  NodeId reorder(NodeId id, const AxisOrder& order) {
    const Node& old = old_[id];
    if (old.op == Op::kView) return read_as(id, append_view(old, old.operands[0], permuted(old.view(), order)), order);

    Node node = old;
    const Node origin{.dtype = old.dtype, .tag = old.tag, .location = old.location};
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      NodeId& operand = node.operands[i];
      const bool is_index_list = node.op == Op::kTake && i == 1;
      operand = is_index_list ? values_[operand].plain
                              : append_view(origin, operand, permuted(whole(old_[operand].shape), order));
    }
    AxisOrder result_order = order;
    if (node.op_class() == OpClass::kMovement) {
      node.attributes[0] = std::ranges::find(order, old.axis()) - order.begin();
    } else if (node.op_class() == OpClass::kReduction) {
      node.attributes[0] = 0;
      for (std::size_t position = 0; position < order.size(); ++position) {
        if (old.reduces(order[position])) node.attributes[0] |= std::int64_t{1} << position;
      }
      result_order = order_of_result(old, order);
    }
    node.shape = permuted(old.shape, result_order);
    return read_as(id, append(std::move(node)), result_order);
  }

  /// Of a node that has been kept. Returns the copy.
  NodeId copy(NodeId id, const AxisOrder& order) {
    const Node& old = old_[id];
    const NodeId copy = append_view({.tag = old.tag, .location = old.location}, id, permuted(whole(old.shape), order));
    new_[copy].copy = true;
    read_as(id, copy, order);
    return copy;
  }

  /// Of what `reorder` has returned: the node that does the work.
  [[nodiscard]] NodeId maker_of(NodeId reordered) const { return new_[reordered].operands[0]; }

  Graph finish(const Renaming& renaming) && {
    new_.outputs = old_.outputs;
    apply_renaming(new_.outputs, renaming);
    return std::move(new_);
  }

 private:
  /// Where the users of an old node find it.
  struct Value {
    /// In its own order.
    NodeId plain = 0;
    /// Whether `plain` is a view that undoes another order.
    bool is_permuted = false;
  };

  NodeId append(Node node) {
    new_.nodes.push_back(std::move(node));
    return new_.size() - 1;
  }

  /// Makes `node` a view of the old node `source`. A permutation is undone here and not left to `simplify`, which would
  /// first compose it with any view before it, after which it may no longer cancel.
  NodeId append_view(Node node, NodeId source, View view) {
    NodeId operand = values_[source].plain;
    if (values_[source].is_permuted) {
      if (std::optional<View> direct = compose(view, new_[operand].view())) {
        view = std::move(*direct);
        operand = new_[operand].operands[0];
      }
    }
    set_view(node, operand, view);
    return append(std::move(node));
  }

  /// Has the users of the old node `id` read `source`, whose axes are in `order`.
  NodeId read_as(NodeId id, NodeId source, const AxisOrder& order) {
    const Node& old = old_[id];
    Node node{.tag = old.tag, .location = old.location};
    set_view(node, source, unpermuting(old.shape, order));
    values_[id] = {append(std::move(node)), true};
    return values_[id].plain;
  }

  void set_view(Node& node, NodeId operand, const View& view) const {
    node.op = Op::kView;
    node.dtype = new_[operand].dtype;
    node.shape = view.shape;
    node.operands = {operand};
    node.attributes = view_attributes(view);
  }

  const Graph& old_;
  Graph new_;
  /// By old node.
  std::vector<Value> values_;
};

}  // namespace

Relayout apply_layouts(Graph& graph, std::span<const LayoutWinner> winners) {
  std::vector<const AxisOrder*> orders(graph.size());
  std::vector<std::pair<const LayoutOffer::Copy*, const Bidder*>> copies(graph.size());
  for (const auto& [bidder, offer] : winners) {
    for (const auto& reordering : offer.reorderings) orders[reordering.node] = &reordering.order;
    for (const auto& copy : offer.copies) {
      if (copies[copy.node].first == nullptr) copies[copy.node] = {&copy, bidder};
    }
  }

  Relayout result;
  Rewriter rewriter(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const bool is_reordered = orders[id] != nullptr;
    const NodeId plain = is_reordered ? rewriter.reorder(id, *orders[id]) : rewriter.keep(id);
    result.renaming.push_back(plain);
    result.makers.push_back(is_reordered ? rewriter.maker_of(plain) : plain);
    const auto [copy, bidder] = copies[id];
    if (copy == nullptr) continue;
    const NodeId copied = rewriter.copy(id, copy->order);
    if (copy->keep) result.copies.push_back({copied, bidder});
  }
  graph = std::move(rewriter).finish(result.renaming);

  const Renaming optimized = optimize(graph);
  apply_renaming(result.renaming, optimized);
  apply_renaming(result.makers, optimized);
  for (CopyToKeep& copy : result.copies) copy.node = optimized[copy.node];
  std::erase_if(result.copies, [&](const CopyToKeep& copy) { return copy.node == kNoNode || !graph[copy.node].copy; });
  // Several may have turned out to be one.
  std::ranges::sort(result.copies, {}, [](const CopyToKeep& copy) { return std::pair(copy.node, copy.bidder); });
  const auto repeats = std::ranges::unique(result.copies, {}, &CopyToKeep::node);
  result.copies.erase(repeats.begin(), repeats.end());
  return result;
}

}  // namespace sinter
