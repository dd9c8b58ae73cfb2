// What the math functions are built from: the parts of a float, polynomials, and quotients of ordinary numbers.
#pragma once

#include <limits>

#include "codegen/math/table.h"
#include "codegen/val.h"

namespace sinter::codegen::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Whichever of two numbers is meant for the type of `x`.
template <Number T>
T by_type(const Val& x, T f32, T f64) {
  return x.type() == Type::kF32 ? f32 : f64;
}
/// The width of the fraction field, and the bias of the exponent field.
inline int fraction_bits(const Val& x) { return by_type(x, 23, 52); }
inline int exponent_bias(const Val& x) { return by_type(x, 127, 1023); }

/// The bits of a float, as an unsigned integer.
Val bits_of(const Val& x);

/// `x`, limited on one side or both. A NaN stays.
Val at_most(const Val& x, double limit);
Val at_least(const Val& x, double limit);
Val clamp(const Val& x, double low, double high);

/// `x` with only the leading half of its significant bits, so that the product of two such numbers is exact.
Val high_half(const Val& x);

/// An integer of at most 2^22 (2^51 in f64), held in two ways. It may come from a NaN, which `convert` must not.
struct Whole {
  Val value;  ///< As a float.
  Val bits;   ///< An unsigned integer as wide, whose low bits are those of the two's complement.
};
/// The integer that the float `n` holds.
Whole whole(const Val& n);
/// The integer nearest to `x * factor`. Close to a tie it may be the other neighbour.
Whole nearest_whole(const Val& x, double factor);

/// 2^(n + offset), which must be a normal number.
Val power_of_two(const Whole& n, int offset = 0);
/// `x` * 2^(n + offset), for `x` near 1, rounded once. The exponent may be up to twice that of a normal number.
Val scale(const Val& x, const Whole& n, int offset = 0);

/// A positive number as `mantissa` * 2^`exponent`, both floats, with the mantissa from sqrt(1/2) to sqrt(2).
struct Decomposed {
  Val mantissa;
  Val exponent;
};
/// Both parts are finite even where `x` is not a normal number, but then they mean nothing.
Decomposed decompose_normal(const Val& x);
/// The same, for subnormal numbers too.
Decomposed decompose(const Val& x);

/// P(x), by Horner's rule.
Val polynomial(const Val& x, const Table& coefficients);
/// x + x^3 P(x^2). The sign of a zero may be lost.
Val odd_polynomial(const Val& x, const Table& coefficients);

/// 1 / `b` within 2.5 ULP, by the cheapest means. Both it and `b` must be normal numbers.
Val reciprocal(const Val& b);
/// `a / b` within a little over half an ULP, for such a `b`. Unless `a` is zero, it and the result must be finite and
/// above 2^-90 (2^-960 in f64); below that only the leading half of the bits is sure to be right.
Val quotient(const Val& a, const Val& b);

}  // namespace sinter::codegen::math
