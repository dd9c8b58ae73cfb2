// exp, expm1, sigmoid and logaddexp.
#include "codegen/math/exponential.h"

#include <cmath>
#include <numbers>

#include "codegen/math/coefficients.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

using std::numbers::log2e;

// 2^n times the hardware's 2^rest. Only n is limited: the rest takes the excess, and so overflows or vanishes by
// itself, and the last product makes the subnormal results that the instruction would flush.
Val hardware_exp(const Val& x) {
  constexpr double kHigh = float{log2e};  // Below log2(e), so that an infinite x gives two terms of one sign.
  const Whole n = nearest_whole(clamp(x, -87, 88), log2e);
  return approximate_exp2(mad(x, log2e - kHigh, mad(x, kHigh, -n.value))) * power_of_two(n);
}

}  // namespace

ExpArgument reduce_exp_argument(const Val& x) {
  const Whole n = nearest_whole(x, log2e);
  const auto ln2 = kLn2.of(x);
  return {n, mad(n.value, -ln2[1], mad(n.value, -ln2[0], x))};
}

Val reduced_exp(const Val& rest) { return mad(mad(polynomial(rest, kExp), rest, 1), rest, 1); }

Val reduced_expm1(const Val& rest) { return mad(polynomial(rest, kExp), rest * rest, rest); }

Val exp(const Val& x) {
  if (has_approximations(x)) return hardware_exp(x);
  const auto [n, rest] = reduce_exp_argument(clamp(x, -exp_limit(x), exp_limit(x)));
  return scale(reduced_exp(rest), n);
}

Val expm1(const Val& x) {
  // Below these limits the result rounds to -1, and above them it overflows.
  const auto [n, rest] = reduce_exp_argument(clamp(x, -40, by_type(x, 89.0, 710.0)));
  const Val half_power = power_of_two(n, -1);  // 2^n itself may overflow where the result does not.
  const Val excess = reduced_expm1(rest);
  return select(n.value == 0, copysign(excess, x), 2 * mad(excess, half_power, half_power - 0.5));
}

Val sigmoid(const Val& x) {
  // With e = exp(-|x|), it is e / (1 + e) or 1 / (1 + e). Both e and 1 are lifted, which keeps e a normal number.
  // The hardware's exp2 is no use here: its 2 ULP become 4 wherever the quotient falls just below a power of two.
  const int lift = by_type(x, 64, 128);
  const double one = std::ldexp(1.0, lift);
  const auto [n, rest] = reduce_exp_argument(at_least(-abs(x), -exp_limit(x)));
  const Val e = reduced_exp(rest) * power_of_two(n, lift);
  const Val numerator = select(x < 0, e, one);
  if (has_approximations(x)) return numerator * reciprocal(e + one);
  if (has_exact_division(x)) return numerator / (e + one);
  return quotient(numerator, mad(e, 1 / one, 1)) * (1 / one);
}

Val logaddexp(const Val& a, const Val& b) {
  const Val larger = max(a, b);
  const Val smaller = min(a, b);
  const Val gap = smaller - larger;
  // The exponential would magnify the rounding of a wide gap, so what that lost is put back.
  const auto [n, rest] = reduce_exp_argument(gap);
  const Val ratio = scale(1 + reduced_expm1(rest + ((smaller - gap) - larger)), n);
  const Val alone = select(larger == 0, 0, larger);  // The term that vanished was positive, so -0 becomes 0.
  return select(gap > -exp_limit(a), mad(polynomial(ratio, kLogOfSum), ratio * ratio, larger + ratio), alone);
}

}  // namespace sinter::codegen::math
