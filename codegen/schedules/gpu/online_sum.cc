#include "codegen/schedules/gpu/online_sum.h"

#include <limits>
#include <vector>

#include "codegen/elementwise.h"

namespace sinter::codegen {

std::optional<OnlineSum> OnlineSum::find(const Frame& frame, std::span<const ReductionPass> passes) {
  if (passes.size() < 2 || passes[0].reductions.size() != 1 || passes[1].reductions.size() != 1 ||
      !passes[1].stores.empty()) {
    return std::nullopt;
  }
  const std::vector<Expr>& exprs = frame.kernel().exprs;
  const ExprId maximum = passes[0].reductions[0];
  const Expr& sum = exprs[passes[1].reductions[0]];
  const Expr& exponential = exprs[sum.operands[0]];
  if (exprs[maximum].op != Op::kMax || sum.op != Op::kSum ||
      (exponential.op != Op::kExp && exponential.op != Op::kRoughExp)) {
    return std::nullopt;
  }
  const Expr& difference = exprs[exponential.operands[0]];
  if (difference.op != Op::kSubtract || difference.operands[0] != exprs[maximum].operands[0] ||
      difference.operands[1] != maximum) {
    return std::nullopt;
  }
  return OnlineSum(frame, passes, exponential);
}

// Never the rough form, whose errors would add up over the steps.
Val OnlineSum::exp(const Val& a) const {
  const DType dtype = exponential_->dtype == f64 ? f64 : f32;
  return apply(Op::kExp, dtype, dtype, {a});
}

Vals OnlineSum::identity(int lanes) const { return {maximum_.identity(lanes)[0], sum_.identity(lanes)[0]}; }

Vals OnlineSum::visit(const Vals& state, std::span<Point> points) const {
  const Val greatest = maximum_.visit({state[0]}, points)[0];
  // Values of -inf that come before any other must add zeros, and -inf - -inf is a NaN.
  const Val shift = select(greatest == -std::numeric_limits<double>::infinity(), 0, greatest);
  for (Point& point : points) maximum_.define(point, {shift});
  const Val so_far = select(greatest == state[0], state[1], rescale(state, greatest));
  return {greatest, sum_.visit({so_far}, points)[0]};
}

Val OnlineSum::rescale(const Vals& state, const Val& maximum) const { return state[1] * exp(state[0] - maximum); }

}  // namespace sinter::codegen
