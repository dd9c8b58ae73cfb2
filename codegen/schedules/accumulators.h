// The running results of the reductions in one pass.
#pragma once

#include <span>
#include <vector>

#include "codegen/point.h"

namespace sinter::codegen {

/// The state of one reduction is its value so far, followed for argmax and argmin by the position of that value.
/// The state of a pass is those of its reductions, one after another.
class Accumulators {
 public:
  Accumulators(const Frame& frame, const ReductionPass& pass) : frame_(frame), pass_(pass) {}

  /// The state before any point.
  [[nodiscard]] Vals identity(int lanes) const;
  /// Combines a power of two of states. Two give the same whichever comes first, NaN payloads aside.
  [[nodiscard]] Vals combine(const std::vector<Vals>& states) const;
  /// Combines the lanes of a state into one.
  [[nodiscard]] Vals fold_lanes(Vals state) const;

  /// Evaluates at `point` what the pass needs and is the same all along `dim`.
  void hoist(Point& point, Dim dim = Dim::kReduced) const;
  /// Takes the active ones of `points` into the state, and does the pass's stores at them.
  [[nodiscard]] Vals visit(Vals state, std::span<Point> points) const;
  /// Gives `result` the values of the reductions.
  void define(Point& result, const Vals& state) const;

 private:
  [[nodiscard]] const Expr& expr(ExprId id) const { return frame_.kernel().exprs[id]; }

  const Frame& frame_;
  const ReductionPass& pass_;
};

/// The stores that happen once for each result.
std::vector<Store> result_stores(const KernelDescription& kernel);

/// The part of a reduction that a workgroup takes.
struct ReductionPart {
  /// `groups_per_part` is the number of workgroups that cover the results once.
  ReductionPart(const Frame& frame, const Val& groups_per_part);

  Val number;
  /// The number of the workgroup, or of its cluster, within the part.
  Val group;
  /// The range along `Dim::kReduced`.
  Val begin;
  Val end;
};

}  // namespace sinter::codegen
