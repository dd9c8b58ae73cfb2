// Moving a scalar program to another grid.
#pragma once

#include <vector>

#include "fusers/kernels/lowering.h"

namespace sinter {

/// A program on a grid of these extents, with the buffers of `source` and nothing to compute yet.
ScalarProgram empty_like(const ScalarProgram& source, const PerDim<std::int64_t>& extents);

/// The coordinates of a program's own grid.
PerDim<ExprId> coordinates_of(ScalarProgram& program);

/// Copies expressions into another algebra, with indices of that one in place of the coordinates, and simplifies them
/// afresh. Both algebras must outlive it.
class Substitution {
 public:
  Substitution(const IndexAlgebra& from, IndexAlgebra& to, const PerDim<ExprId>& coordinates);

  /// Settles what an expression becomes.
  void define(ExprId id, ExprId copy) { copies_[id] = copy; }
  ExprId operator()(ExprId id);
  Store operator()(Store store);

 private:
  ExprId copy(Expr expr);

  const IndexAlgebra& from_;
  IndexAlgebra& to_;
  PerDim<ExprId> coordinates_;
  std::vector<ExprId> copies_;
};

}  // namespace sinter
