// Writing small graphs by hand, with no tensors and no device.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ir/view.h"
#include "sinter/graph.h"

namespace sinter {

/// Each method appends a node, works out its dtype and shape, and returns its id. Nothing is checked.
class GraphBuilder {
 public:
  NodeId append(Node node) {
    graph_.nodes.push_back(std::move(node));
    return graph_.size() - 1;
  }
  Node& operator[](NodeId id) { return graph_[id]; }
  [[nodiscard]] NodeId size() const { return graph_.size(); }

  NodeId input(const Shape& shape, DType dtype = f32) { return append({Op::kInput, dtype, shape, {}, {inputs_++}}); }
  NodeId dead_input(const Shape& shape, DType dtype = f32) {
    const NodeId id = input(shape, dtype);
    graph_[id].dead = true;
    return id;
  }
  NodeId scalar(const Shape& shape, DType dtype = f32) { return append({Op::kScalar, dtype, shape, {}, {scalars_++}}); }
  NodeId constant(const Shape& shape, std::int64_t bits, DType dtype = f32) {
    return append({Op::kConstant, dtype, shape, {}, {bits}});
  }

  /// An elementwise op.
  NodeId apply(Op op, const SmallVector<NodeId, 3>& operands) {
    const Node& last = graph_[operands.back()];
    return append({op, info(op).result == ResultRule::kBool ? boolean : last.dtype, last.shape, operands});
  }
  NodeId exp(NodeId x) { return apply(Op::kExp, {x}); }
  NodeId abs(NodeId x) { return apply(Op::kAbs, {x}); }
  NodeId negative(NodeId x) { return apply(Op::kNegative, {x}); }
  NodeId add(NodeId a, NodeId b) { return apply(Op::kAdd, {a, b}); }
  NodeId multiply(NodeId a, NodeId b) { return apply(Op::kMultiply, {a, b}); }
  NodeId cast(NodeId x, DType dtype) { return append({Op::kCast, dtype, graph_[x].shape, {x}}); }

  NodeId view(NodeId x, const View& view) {
    return append({Op::kView, graph_[x].dtype, view.shape, {x}, view_attributes(view)});
  }
  NodeId reshape(NodeId x, const Shape& shape) { return view(x, {shape, contiguous_strides(shape)}); }
  /// Of a matrix.
  NodeId transpose(NodeId x) {
    const Shape shape = graph_[x].shape;
    return view(x, {{shape[1], shape[0]}, {1, shape[1]}});
  }
  /// Along the first axis.
  NodeId concat(const SmallVector<NodeId, 3>& operands) {
    Shape shape = graph_[operands[0]].shape;
    shape[0] = 0;
    for (const NodeId id : operands) shape[0] += graph_[id].shape[0];
    return append({Op::kConcat, graph_[operands[0]].dtype, shape, operands, {0}});
  }
  /// Along the first axis.
  NodeId take(NodeId x, NodeId indices) {
    Shape shape = graph_[x].shape;
    shape[0] = graph_[indices].elements();
    return append({Op::kTake, graph_[x].dtype, shape, {x, indices}, {0, checks_++}});
  }
  /// Keeps the axis, as 1.
  NodeId reduce(Op op, NodeId x, int axis) {
    Shape shape = graph_[x].shape;
    shape[axis] = 1;
    const DType dtype = info(op).result == ResultRule::kOwn ? i64 : graph_[x].dtype;
    return append({op, dtype, shape, {x}, {std::int64_t{1} << axis}});
  }
  NodeId matmul(NodeId a, NodeId b) {
    Shape shape = graph_[a].shape;
    shape.back() = graph_[b].shape.back();
    return append({Op::kMatmul, graph_[a].dtype, shape, {a, b}});
  }

  /// The graph so far, with these outputs.
  [[nodiscard]] Graph finish(std::vector<NodeId> outputs) const { return {graph_.nodes, std::move(outputs)}; }

 private:
  Graph graph_;
  std::int64_t inputs_ = 0;
  std::int64_t scalars_ = 0;
  std::int64_t checks_ = 0;
};

}  // namespace sinter
