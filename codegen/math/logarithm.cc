// log, log2, log10 and log1p.
#include <numbers>

#include "codegen/math/coefficients.h"
#include "codegen/math/floats.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

// log(1 + f), where 1 + f is a mantissa.
Val reduced_log1p(const Val& f) { return mad(polynomial(f, kLog), f * f, f); }

// `result` where `x` is positive and finite, and elsewhere the logarithm of `x`, which is the same in every base.
Val with_special_values(const Val& x, const Val& result) {
  const Val not_positive = select(x == 0, -kInfinity, x.constant(kNan));
  return select(x > 0, select(x < kInfinity, result, x), not_positive);
}

}  // namespace

Val log(const Val& x) {
  const auto [mantissa, exponent] = decompose(x);
  return with_special_values(x, mad(exponent, std::numbers::ln2, reduced_log1p(mantissa - 1)));
}

Val log2(const Val& x) {
  const auto [mantissa, exponent] = decompose(x);
  return with_special_values(x, mad(reduced_log1p(mantissa - 1), std::numbers::log2e, exponent));
}

Val log10(const Val& x) {
  const auto [mantissa, exponent] = decompose(x);
  const auto log10_of_2 = kLog10Of2.of(x);  // In two pieces, so that powers of ten give whole numbers.
  const Val low = mad(reduced_log1p(mantissa - 1), std::numbers::log10e, exponent * log10_of_2[1]);
  return with_special_values(x, mad(exponent, log10_of_2[0], low));
}

Val log1p(const Val& x) {
  constexpr double kHuge = 0x1p60;  // Past this the 1 is negligible, and 2^-exponent is on its way to underflow.
  const Val sum = x + 1;
  const auto [mantissa, exponent] = decompose_normal(sum);
  // The sum has lost the low bits of x, so the mantissa less 1 is made again from x itself.
  const Val unit = power_of_two(whole(-exponent));
  const Val f = select(x < kHuge, mad(x, unit, unit - 1), mantissa - 1);
  return with_special_values(sum, copysign(mad(exponent, std::numbers::ln2, reduced_log1p(f)), x));
}

}  // namespace sinter::codegen::math
