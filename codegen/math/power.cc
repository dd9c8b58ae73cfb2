// pow, as exp(y log x). The exponential magnifies the error of its argument, so that is carried in two floats.
#include <numbers>

#include "codegen/math/coefficients.h"
#include "codegen/math/exponential.h"
#include "codegen/math/floats.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

// The number high + low, with half as many bits again as a float. `high` is a high half.
struct Extended {
  Val high;
  Val low;
};

// large + small + tiny, of which the first is the largest or zero.
Extended extended_sum(const Val& large, const Val& small, const Val& tiny) {
  const Val high = high_half(large + small + tiny);
  return {high, large - high + small + tiny};
}

Extended extended_sum(const Val& large, const Val& small) {
  const Val high = high_half(large + small);
  return {high, large - high + small};
}

Extended operator*(const Extended& a, const Extended& b) {
  return extended_sum(a.high * b.high, mad(a.high, b.low, a.low * (b.high + b.low)));
}

// log(x) for a positive and finite x. The logarithm of its mantissa m is 2 atanh(s), where s = (m - 1) / (m + 1).
Extended extended_log(const Val& x) {
  const auto [mantissa, exponent] = decompose(x);
  const Val f = mantissa - 1;
  const Extended divisor = extended_sum(x.constant(2), f);
  const Val r = reciprocal(f + 2);
  const Val s_high = high_half(f * r);
  const Extended s{s_high, mad(-s_high, divisor.low, mad(-s_high, divisor.high, f)) * r};

  const Val s_rounded = s.high + s.low;
  const Val square = s_rounded * s_rounded;
  const Val tail = mad(polynomial(square, kPowLog), square * square, s.low * (s_rounded + s.high));
  const Extended series = extended_sum(x.constant(3), s.high * s.high, tail);
  const auto two_thirds = kTwoThirds.of(x);
  const Extended log_mantissa = s * series * Extended{x.constant(two_thirds[0]), x.constant(two_thirds[1])};

  const auto ln2 = kLn2.of(x);
  return extended_sum(exponent * ln2[0], log_mantissa.high, mad(exponent, ln2[1], log_mantissa.low));
}

// exp(t). All roundings but the last are small, so a power that a float can hold comes out exactly.
Val extended_exp(const Extended& t) {
  const double limit = exp_limit(t.high);
  const Val high = clamp(t.high, -limit, limit);
  const Val low = select(high == t.high, t.low, 0);
  const Whole n = nearest_whole(high + low, std::numbers::log2e);
  const auto ln2 = kLn2.of(high);
  const Val rest_high = mad(n.value, -ln2[0], high);
  const Val rest_low = mad(n.value, -ln2[1], low);
  const Val rest = rest_high + rest_low;
  return scale((1 + rest_high) + mad(polynomial(rest, kExp), rest * rest, rest_low), n);
}

}  // namespace

Val pow(const Val& base, const Val& exponent) {
  constexpr double kSaturating = 0x1p70;  // An even exponent that takes every magnitude but 1 to zero or infinity.
  const Val x = abs(base);
  const Val y = clamp(exponent, -kSaturating, kSaturating);
  const Val y_high = high_half(y);
  const Val ordinary = extended_exp(extended_log(x) * Extended{y_high, y - y_high});
  const Val extreme = select((x == 0) ^ (y > 0), kInfinity, x.constant(0));
  const Val magnitude = select((x == 0) | (x == kInfinity), extreme, ordinary);

  const Val integer = floor(y) == y;
  const Val odd = integer & (2 * floor(y * 0.5) != y);
  const Val undefined = is_nan(x) | is_nan(y) | ((base < 0) & (x < kInfinity) & ~integer);
  // The sign is selected, not the signed value, which Mesa 22 on AVX-512 gets wrong in f64.
  const Val result = select(undefined, kNan, copysign(magnitude, select(odd, base, 0)));
  return select((base == 1) | (y == 0), 1, result);
}

}  // namespace sinter::codegen::math
