// The two reductions of a softmax in one walk: the sum is kept relative to the greatest value so far.
#pragma once

#include <optional>
#include <span>

#include "codegen/schedules/accumulators.h"

namespace sinter::codegen {

/// A pass that reduces only `max(x)`, and the next, which does nothing but `sum(exp(x - max(x)))`.
/// Their state is the maximum, then the sum.
class OnlineSum {
 public:
  /// Empty unless `passes` starts with such a pair. The arguments outlive the result.
  static std::optional<OnlineSum> find(const Frame& frame, std::span<const ReductionPass> passes);

  [[nodiscard]] const Accumulators& maximum() const { return maximum_; }
  [[nodiscard]] const Accumulators& sum() const { return sum_; }

  [[nodiscard]] Vals identity(int lanes) const;
  /// Like `Accumulators::visit`. The points are left with a provisional maximum, and are good for nothing else.
  [[nodiscard]] Vals visit(const Vals& state, std::span<Point> points) const;
  /// A state's sum, relative to the maximum of all the states.
  [[nodiscard]] Val rescale(const Vals& state, const Val& maximum) const;

 private:
  OnlineSum(const Frame& frame, std::span<const ReductionPass> passes, const Expr& exponential)
      : maximum_(frame, passes[0]), sum_(frame, passes[1]), exponential_(&exponential) {}

  [[nodiscard]] Val exp(const Val& a) const;

  Accumulators maximum_;
  Accumulators sum_;
  const Expr* exponential_;
};

}  // namespace sinter::codegen
