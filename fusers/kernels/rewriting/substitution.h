// Moving a scalar program to another grid.
#pragma once

#include <vector>

#include "fusers/kernels/lowering/scalar_program.h"

namespace sinter {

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
