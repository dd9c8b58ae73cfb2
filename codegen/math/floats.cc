// The building blocks of the math functions.
#include "codegen/math/floats.h"

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>

namespace sinter::codegen::math {
namespace {

// The last place of this number is worth 1, so an integer added to it appears in the low bits of the sum.
double integer_shifter(const Val& x) { return std::ldexp(1.5, fraction_bits(x)); }

std::int64_t exponent_field(const Val& x, std::int64_t value) { return value << fraction_bits(x); }

}  // namespace

Val bits_of(const Val& x) { return bitcast(x, unsigned_type(x.type())); }

// CUDA has one instruction for `min` and `max` that keeps NaN. Elsewhere a select is shorter.
Val at_most(const Val& x, double limit) { return has_approximations(x) ? min(x, limit) : select(x > limit, limit, x); }
Val at_least(const Val& x, double limit) { return has_approximations(x) ? max(x, limit) : select(x < limit, limit, x); }
Val clamp(const Val& x, double low, double high) { return at_most(at_least(x, low), high); }

Val high_half(const Val& x) {
  const int dropped = fraction_bits(x) / 2 + 1;
  const Val bits = bits_of(x);
  return bitcast(bits & ~bits.constant((std::int64_t{1} << dropped) - 1), x.type());
}

Whole whole(const Val& n) { return {n, bits_of(n + integer_shifter(n))}; }

Whole nearest_whole(const Val& x, double factor) {
  // A Vulkan driver might cancel the addition against the subtraction.
  if (!has_fma(x)) return whole(round_even(x * factor));
  const Val shifted = mad(x, factor, integer_shifter(x));
  return {shifted - integer_shifter(x), bits_of(shifted)};
}

Val power_of_two(const Whole& n, int offset) {
  const Val& like = n.value;
  return bitcast((n.bits << fraction_bits(like)) + exponent_field(like, exponent_bias(like) + offset), like.type());
}

Val scale(const Val& x, const Whole& n, int offset) {
  // Two factors share the exponent. The first takes half of the sum of their fields, and its product is exact.
  const Val fields = n.bits + (2 * exponent_bias(x) + offset);
  const Val first = (fields << (fraction_bits(x) - 1)) & exponent_field(x, 2 * exponent_bias(x) + 1);
  const Val second = (fields << fraction_bits(x)) - first;
  return x * bitcast(first, x.type()) * bitcast(second, x.type());
}

Decomposed decompose_normal(const Val& x) {
  constexpr double kLowest = std::numbers::sqrt2 / 2;
  const auto lowest =
      by_type<std::int64_t>(x, std::bit_cast<std::int32_t>(float{kLowest}), std::bit_cast<std::int64_t>(kLowest));
  const Val above = bits_of(x) - lowest;
  const Val exponent = bitcast(above, signed_type(x.type())) >> fraction_bits(x);
  return {bitcast((above & (exponent_field(x, 1) - 1)) + lowest, x.type()),
          convert(x.type() == Type::kF32 ? exponent : convert(exponent, Type::kI32), x.type())};
}

Decomposed decompose(const Val& x) {
  const Val subnormal = x < std::ldexp(1.0, 1 - exponent_bias(x));
  const auto [mantissa, exponent] = decompose_normal(select(subnormal, x * std::ldexp(1.0, fraction_bits(x)), x));
  return {mantissa, select(subnormal, exponent - fraction_bits(x), exponent)};
}

Val polynomial(const Val& x, const Table& coefficients) {
  const auto c = coefficients.of(x);
  Val sum = x.constant(c.back());
  for (std::size_t i = c.size() - 1; i > 0; --i) sum = mad(sum, x, c[i - 1]);
  return sum;
}

Val odd_polynomial(const Val& x, const Table& coefficients) {
  const Val square = x * x;
  return mad(polynomial(square, coefficients) * square, x, x);
}

Val reciprocal(const Val& b) {
  if (has_approximations(b)) return approximate_reciprocal(b);
  Val r = 1 / b;
  if (!has_exact_division(b) && b.type() == Type::kF64) {
    // Vulkan promises f64 only the accuracy of f32. Each of Newton's steps doubles the bits.
    for (int step = 0; step < 2; ++step) r = mad(mad(-b, r, 1), r, r);
  }
  return r;
}

Val quotient(const Val& a, const Val& b) {
  if (has_exact_division(a) && !has_approximations(a)) return a / b;
  const Val r = reciprocal(b);
  if (has_fma(a)) {
    const Val q = a * r;
    return mad(mad(-q, b, a), r, q);
  }
  // Long division with two digits. The first is short, so that what it leaves needs no fused product.
  const Val q = high_half(a * r);
  const Val b_high = high_half(b);
  return mad(mad(-q, b - b_high, mad(-q, b_high, a)), r, q);
}

}  // namespace sinter::codegen::math
