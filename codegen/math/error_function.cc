// erf and erfc.
#include <numbers>

#include "codegen/math/coefficients.h"
#include "codegen/math/exponential.h"
#include "codegen/math/floats.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

// c - x^2, where the two nearly cancel, without the rounding of the square.
Val minus_square(const Val& c, const Val& x) {
  if (has_fma(x)) return mad(-x, x, c);
  const Val high = high_half(x);
  return mad(high - x, high + x, mad(-high, high, c));
}

}  // namespace

Val erf(const Val& x) {
  // The eighth root of erfc is flat enough for a short polynomial, and squaring is cheaper than an exponential.
  const Val a = abs(x);
  const Val root8 = polynomial(at_most(a, by_type(x, 4.0, 6.0)) - 1, kErfFar);
  const Val root4 = root8 * root8;
  const Val root2 = root4 * root4;
  return select(a < 1, x * polynomial(x * x, kErfNear), copysign(mad(-root2, root2, 1), x));
}

Val erfc(const Val& x) {
  // erfc(a) = t exp(p - a^2). Every small term joins the exponent, where its rounding costs little.
  const Val a = at_most(abs(x), by_type(x, 10.1, 27.3));  // From here on the result rounds to zero.
  const Val stretched = x.type() == Type::kF32 ? a : a * 0.25;
  const Val t = reciprocal(1 + stretched);
  const Val shortfall = mad(-t, stretched, 1) - t;  // The relative error of t, which would pass into the result.
  const Val p = (t - 1) * polynomial(t - 0.5, kErfc);

  const Whole n = nearest_whole(mad(-a, a, p), std::numbers::log2e);
  const auto ln2 = kLn2.of(x);
  const Val rest = (minus_square(n.value * -ln2[0], a) + p) + mad(n.value, -ln2[1], shortfall);
  // Two factors, since 2^n alone may be subnormal.
  const Val upper_tail = mad(reduced_expm1(rest), t, t) * power_of_two(n, 64) * 0x1p-64;
  return select(x < 0, 2 - upper_tail, upper_tail);
}

}  // namespace sinter::codegen::math
