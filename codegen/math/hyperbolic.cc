// The hyperbolic functions and their inverses.
#include <numbers>

#include "codegen/math/coefficients.h"
#include "codegen/math/exponential.h"
#include "codegen/math/floats.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

// Beside this, 1 is negligible even in f64, and yet its square is finite even in f32.
constexpr double kHuge = 0x1p60;

// (exp(a) + sign * exp(-a)) / 2, for an `a` that is not negative. It is finite a little further than exp(a).
Val mean_of_exponentials(const Val& a, double sign) {
  const auto [n, rest] = reduce_exp_argument(at_most(a, exp_limit(a)));
  const Val half = scale(reduced_exp(rest), n, -1);
  return half + quotient(a.constant(sign / 4), at_most(half, kHuge));
}

// exp(2a) + 1, for tanh, which forgives an error that grows with `a`, and any value once it has reached 1.
Val tanh_divisor(const Val& a) {
  constexpr double kSaturated = 20;
  constexpr double kFactor = 2 * std::numbers::log2e;
  if (has_approximations(a)) return approximate_exp2(a * kFactor) + 1;
  const Val limited = at_most(a, kSaturated);
  const Whole n = nearest_whole(limited, kFactor);
  return mad(reduced_exp(mad(n.value, -std::numbers::ln2, limited + limited)), power_of_two(n), 1);
}

// log(1 + excess), where 1 + excess tends to 2a. For a huge `a`, the excess may have overflowed.
Val log_near_twice(const Val& a, const Val& excess) {
  const Val huge = a > kHuge;
  return log1p(select(huge, a, excess)) + select(huge, std::numbers::ln2, a.constant(0));
}

}  // namespace

Val sinh(const Val& x) {
  const Val a = abs(x);
  return copysign(select(a < 1, odd_polynomial(a, kSinh), mean_of_exponentials(a, -1)), x);
}

Val cosh(const Val& x) { return mean_of_exponentials(abs(x), 1); }

Val tanh(const Val& x) {
  constexpr double kPolynomialReach = 0.6;
  const Val a = abs(x);
  return copysign(select(a < kPolynomialReach, odd_polynomial(a, kTanh), mad(reciprocal(tanh_divisor(a)), -2, 1)), x);
}

Val asinh(const Val& x) {
  const Val a = abs(x);
  return copysign(log_near_twice(a, a + quotient(a * a, 1 + math::sqrt(mad(a, a, 1)))), x);
}

Val acosh(const Val& x) {
  const Val above = x - 1;
  return select(x < 1, kNan, log_near_twice(x, above + math::sqrt(mad(above, above, above + above))));
}

Val atanh(const Val& x) {
  // 2a / (1 - a), written so that its leading term is exact.
  const Val a = abs(x);
  const Val inside = 0.5 * log1p(2 * (a + quotient(a * a, 1 - a)));
  return copysign(select(a < 1, inside, select(a == 1, kInfinity, x.constant(kNan))), x);
}

}  // namespace sinter::codegen::math
