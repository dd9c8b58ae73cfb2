#include "fusers/kernels/lowering/domain.h"

#include "ir/view.h"

namespace sinter {
namespace {

// Whether the reduced axes are all before the kept ones, or all after them. An axis of extent 1 is neither.
bool reduces_one_end(const Graph& graph, const Node& reduction, bool first) {
  const Shape& shape = graph.operand(reduction).shape;
  bool is_past = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool belongs_in_front = reduction.reduces(static_cast<int>(axis)) == first;
    if (belongs_in_front && is_past) return false;
    is_past = !belongs_in_front;
  }
  return true;
}

}  // namespace

Domain::Domain(IndexAlgebra& algebra, const Graph& graph, const Node& core)
    : is_reduction_(core.op_class() == OpClass::kReduction), result_count_(core.elements()) {
  if (core.op_class() == OpClass::kAlongAxis) {
    result_count_ = 0;  // Each of its stages has a grid of its own, so no node has a home.
    return;
  }
  if (core.op == Op::kMatmul) {
    lay_out_matmul(algebra, core, graph.operand(core).shape);
    return;
  }
  extents_[Dim::kElement] = result_count_;
  result_ = algebra.dimension(Dim::kElement, result_count_);
  if (is_reduction_) lay_out_reduction(algebra, graph, core);
}

void Domain::lay_out_reduction(IndexAlgebra& algebra, const Graph& graph, const Node& core) {
  const auto [kept, reduced] = reduction_views(graph, core);
  extents_[Dim::kReduced] = element_count(reduced.shape);
  const ExprId first = algebra.apply(kept, result_);
  const ExprId along = algebra.dimension(Dim::kReduced, extents_[Dim::kReduced]);
  operands_ = {algebra.scale_add(first, 1, algebra.apply(reduced, along))};
}

void Domain::lay_out_matmul(IndexAlgebra& algebra, const Node& core, const Shape& left) {
  const std::int64_t rows = left[left.size() - 2];
  const std::int64_t columns = core.shape.back();
  const std::int64_t depth = left.back();
  extents_ = grid_of(result_count_ / (rows * columns), rows, columns, depth);
  const auto matrix = [&](Dim outer, Dim inner) { return matrix_position(algebra, extents_, outer, inner); };
  result_ = matrix(Dim::kRow, Dim::kElement);
  operands_ = {matrix(Dim::kRow, Dim::kReduced), matrix(Dim::kReduced, Dim::kElement)};
}

std::optional<ExprId> Domain::home(const Node& node) const {
  const std::int64_t elements = node.elements();
  if (elements == result_count_) return result_;
  if (is_reduction_ && elements == result_count_ * extents_[Dim::kReduced]) return operand();
  return std::nullopt;
}

bool Domain::shares_grid(IndexAlgebra& algebra, const Graph& graph, const Node& node) const {
  return is_reduction_ && node.op_class() == OpClass::kReduction && node.elements() == result_count_ &&
         graph.operand(node).elements() == result_count_ * extents_[Dim::kReduced] &&
         Domain(algebra, graph, node).operand() == operand();
}

std::pair<View, View> reduction_views(const Graph& graph, const Node& reduction) {
  const Shape& shape = graph.operand(reduction).shape;
  const Strides strides = contiguous_strides(shape);
  std::pair<View, View> views;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    View& part = reduction.reduces(static_cast<int>(axis)) ? views.second : views.first;
    part.shape.push_back(shape[axis]);
    part.strides.push_back(strides[axis]);
  }
  return views;
}

ExprId matrix_position(IndexAlgebra& algebra, const PerDim<std::int64_t>& extents, Dim outer, Dim inner) {
  const auto along = [&](Dim dim) { return algebra.dimension(dim, extents[dim]); };
  const ExprId row = algebra.scale_add(along(Dim::kBatch), extents[outer], along(outer));
  return algebra.scale_add(row, extents[inner], along(inner));
}

bool is_column_sum(const Graph& graph, const Node& node, const Node& rows) {
  if (node.op != Op::kSum || !is_floating(node.dtype) || rows.op_class() != OpClass::kReduction) return false;
  const std::int64_t points = graph.operand(rows).elements();
  return node.elements() > 1 && rows.elements() > 1 && graph.operand(node).elements() == points &&
         points / rows.elements() == node.elements() && reduces_one_end(graph, rows, false) &&
         reduces_one_end(graph, node, true);
}

bool finishes_column_sum(const Graph& graph, const Node& node) {
  return only_reshapes(graph, node) || node.op == Op::kBarrier ||
         (node.op == Op::kCast && is_half(node.dtype) && graph.operand(node).dtype == f32);
}

std::optional<ExprId> position_after(IndexAlgebra& algebra, const Graph& graph, const Node& view, ExprId position) {
  if (view.op != Op::kView) return std::nullopt;
  const std::optional<View> inverse = invert(view.view(), graph.operand(view).elements());
  if (!inverse) return std::nullopt;
  const ExprId moved = algebra.apply(*inverse, position);
  // Lowering finds the way back by simplifying, which does not always succeed.
  return algebra.apply(view.view(), moved) == position ? std::optional(moved) : std::nullopt;
}

}  // namespace sinter
