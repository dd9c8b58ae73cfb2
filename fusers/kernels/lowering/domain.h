// The grid of a kernel, and where on it each node's elements are computed.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "ir/index_algebra.h"
#include "ir/kernel.h"
#include "sinter/graph.h"

namespace sinter {

/// The grid that a node asks for as the core of a kernel: a reduction's, a matmul's, or else a loop over its elements.
///
/// A node that has one element for each result, or for each point of a reduction, has a *home*: the row-major position
/// of the element that belongs to a point of the grid. A kernel can store a node only at its home.
class Domain {
 public:
  /// One in which no node has a home.
  Domain() = default;
  Domain(IndexAlgebra& algebra, const Graph& graph, const Node& core);

  [[nodiscard]] const PerDim<std::int64_t>& extents() const { return extents_; }
  /// The position of the core's result.
  [[nodiscard]] ExprId result() const { return result_; }
  /// The position that the core reads in its operand.
  [[nodiscard]] ExprId operand(int index = 0) const { return operands_[index]; }
  [[nodiscard]] std::optional<ExprId> home(const Node& node) const;

  /// Whether `node` is a reduction over the same grid as the core.
  [[nodiscard]] bool shares_grid(IndexAlgebra& algebra, const Graph& graph, const Node& node) const;

 private:
  void lay_out_reduction(IndexAlgebra& algebra, const Graph& graph, const Node& core);
  void lay_out_matmul(IndexAlgebra& algebra, const Node& core, const Shape& left);

  bool is_reduction_ = false;
  std::int64_t result_count_ = 0;
  PerDim<std::int64_t> extents_ = grid_of(1, 1, 1, 1);
  ExprId result_ = 0;
  SmallVector<ExprId, 2> operands_;
};

/// Two views of a reduction's operand: the first term of each result, and the terms of the first result.
std::pair<View, View> reduction_views(const Graph& graph, const Node& reduction);

/// The row-major position in a batch of matrices whose rows are counted along `outer`, and columns along `inner`.
ExprId matrix_position(IndexAlgebra& algebra, const PerDim<std::int64_t>& extents, Dim outer, Dim inner);

/// Whether `rows` reduces the last axes of its operand, and `node` sums floats over the first axes of one that has as
/// many rows and columns. The row kernel of the one can then do the other, as a *column sum*.
bool is_column_sum(const Graph& graph, const Node& node, const Node& rows);
/// Whether the store of a column sum can do this op on it too: a reshape, a barrier, or a cast from f32 to f16 or bf16.
bool finishes_column_sum(const Graph& graph, const Node& node);

/// If `view` only reorders its operand: its position for the element that is at `position` in the operand. So a value
/// that follows from the core moves to a new home when it is permuted, and can be stored there.
std::optional<ExprId> position_after(IndexAlgebra& algebra, const Graph& graph, const Node& view, ExprId position);

}  // namespace sinter
