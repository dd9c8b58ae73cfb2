// Elementwise functions, with the names, broadcasting and promotion of the Python array API standard.
//
// One operand of a binary function may be a C++ number. A function that is defined only for floating dtypes computes
// integers and booleans as f32.
#pragma once

#include <optional>

#include "sinter/operand.h"
#include "sinter/tensor.h"

namespace sinter {

/// The dtype in which tensors of these two dtypes are combined.
SINTER_API DType result_type(DType a, DType b);

/// Converts to `dtype`. Integers wrap; a float is truncated and saturates, NaN giving 0; all but zero is true.
SINTER_API Tensor astype(Tensor x, DType dtype, Location location = Location::current());
/// `a` where the boolean `condition` holds, and `b` elsewhere. Both may be numbers.
SINTER_API Tensor where(Tensor condition, Operand a, Operand b, Location location = Location::current());
/// `minimum(maximum(x, low), high)`. Either bound may be `{}`.
SINTER_API Tensor clip(Tensor x, std::optional<Operand> low, std::optional<Operand> high = {},
                       Location location = Location::current());

// Arithmetic. Integers wrap.

/// The sum; of two booleans, their or.
SINTER_API Tensor add(Operand a, Operand b);
/// The difference.
SINTER_API Tensor subtract(Operand a, Operand b);
/// The product; of two booleans, their and.
SINTER_API Tensor multiply(Operand a, Operand b);
/// The true quotient, which is floating.
SINTER_API Tensor divide(Operand a, Operand b);
/// The quotient rounded down. An integer divided by zero gives 0.
SINTER_API Tensor floor_divide(Operand a, Operand b);
/// What `floor_divide` leaves. It has the sign of `b`.
SINTER_API Tensor remainder(Operand a, Operand b);
/// `a` to the power `b`. An integer to a negative power is 0, unless it is 1 or -1.
SINTER_API Tensor pow(Operand a, Operand b);
/// The greater of the two, or NaN if either is.
SINTER_API Tensor maximum(Operand a, Operand b);
/// The lesser of the two, or NaN if either is.
SINTER_API Tensor minimum(Operand a, Operand b);
/// `-x`.
SINTER_API Tensor negative(Tensor x, Location location = Location::current());
/// `x` itself.
SINTER_API Tensor positive(Tensor x, Location location = Location::current());
/// The magnitude.
SINTER_API Tensor abs(Tensor x, Location location = Location::current());
/// -1, 0 or 1, and NaN for NaN.
SINTER_API Tensor sign(Tensor x, Location location = Location::current());
/// `x * x`.
SINTER_API Tensor square(Tensor x, Location location = Location::current());
/// `1 / x`.
SINTER_API Tensor reciprocal(Tensor x, Location location = Location::current());

// Rounding, which leaves integers as they are, and the parts of a float.

/// Rounds down.
SINTER_API Tensor floor(Tensor x, Location location = Location::current());
/// Rounds up.
SINTER_API Tensor ceil(Tensor x, Location location = Location::current());
/// Rounds toward zero.
SINTER_API Tensor trunc(Tensor x, Location location = Location::current());
/// Rounds to the nearest integer, ties to even.
SINTER_API Tensor round(Tensor x, Location location = Location::current());
/// The magnitude of `a` with the sign of `b`.
SINTER_API Tensor copysign(Operand a, Operand b);
/// The neighbour of `a` in the direction of `b`.
SINTER_API Tensor nextafter(Operand a, Operand b);

// Comparisons and tests, which give booleans.

/// `a == b`.
SINTER_API Tensor equal(Operand a, Operand b);
/// `a != b`.
SINTER_API Tensor not_equal(Operand a, Operand b);
/// `a < b`.
SINTER_API Tensor less(Operand a, Operand b);
/// `a <= b`.
SINTER_API Tensor less_equal(Operand a, Operand b);
/// `a > b`.
SINTER_API Tensor greater(Operand a, Operand b);
/// `a >= b`.
SINTER_API Tensor greater_equal(Operand a, Operand b);
/// Whether `x` is NaN.
SINTER_API Tensor isnan(Tensor x, Location location = Location::current());
/// Whether `x` is infinite.
SINTER_API Tensor isinf(Tensor x, Location location = Location::current());
/// Whether `x` is neither NaN nor infinite.
SINTER_API Tensor isfinite(Tensor x, Location location = Location::current());
/// Whether the sign bit is set, as it is in -0.
SINTER_API Tensor signbit(Tensor x, Location location = Location::current());

// Logic, on any dtype: all but zero is true.

/// Whether both are true.
SINTER_API Tensor logical_and(Operand a, Operand b);
/// Whether either is true.
SINTER_API Tensor logical_or(Operand a, Operand b);
/// Whether exactly one is true.
SINTER_API Tensor logical_xor(Operand a, Operand b);
/// Whether `x` is false.
SINTER_API Tensor logical_not(Tensor x, Location location = Location::current());

// Bits, of integers and booleans.

/// The bits set in both.
SINTER_API Tensor bitwise_and(Operand a, Operand b);
/// The bits set in either.
SINTER_API Tensor bitwise_or(Operand a, Operand b);
/// The bits set in exactly one.
SINTER_API Tensor bitwise_xor(Operand a, Operand b);
/// Every bit flipped.
SINTER_API Tensor bitwise_invert(Tensor x, Location location = Location::current());
/// Shifts an integer left. A count that is negative, or the dtype's width or more, shifts every bit out.
SINTER_API Tensor bitwise_left_shift(Operand a, Operand b);
/// Shifts an integer right, keeping its sign. Counts are as for `bitwise_left_shift`.
SINTER_API Tensor bitwise_right_shift(Operand a, Operand b);

// Roots, exponentials and logarithms.

/// The square root.
SINTER_API Tensor sqrt(Tensor x, Location location = Location::current());
/// `1 / sqrt(x)`.
SINTER_API Tensor rsqrt(Tensor x, Location location = Location::current());
/// `sqrt(a * a + b * b)`, without overflow on the way.
SINTER_API Tensor hypot(Operand a, Operand b);
/// e to the power `x`.
SINTER_API Tensor exp(Tensor x, Location location = Location::current());
/// `exp(x) - 1`, accurate near 0.
SINTER_API Tensor expm1(Tensor x, Location location = Location::current());
/// The natural logarithm.
SINTER_API Tensor log(Tensor x, Location location = Location::current());
/// `log(1 + x)`, accurate near 0.
SINTER_API Tensor log1p(Tensor x, Location location = Location::current());
/// The logarithm to base 2.
SINTER_API Tensor log2(Tensor x, Location location = Location::current());
/// The logarithm to base 10.
SINTER_API Tensor log10(Tensor x, Location location = Location::current());
/// `log(exp(a) + exp(b))`, without overflow on the way.
SINTER_API Tensor logaddexp(Operand a, Operand b);
/// `1 / (1 + exp(-x))`.
SINTER_API Tensor sigmoid(Tensor x, Location location = Location::current());
/// The error function.
SINTER_API Tensor erf(Tensor x, Location location = Location::current());
/// `1 - erf(x)`, accurate for large `x`.
SINTER_API Tensor erfc(Tensor x, Location location = Location::current());

// Trigonometry, in radians.

/// The sine.
SINTER_API Tensor sin(Tensor x, Location location = Location::current());
/// The cosine.
SINTER_API Tensor cos(Tensor x, Location location = Location::current());
/// The tangent.
SINTER_API Tensor tan(Tensor x, Location location = Location::current());
/// The inverse sine.
SINTER_API Tensor asin(Tensor x, Location location = Location::current());
/// The inverse cosine.
SINTER_API Tensor acos(Tensor x, Location location = Location::current());
/// The inverse tangent.
SINTER_API Tensor atan(Tensor x, Location location = Location::current());
/// The angle of the point whose y is `a` and whose x is `b`.
SINTER_API Tensor atan2(Operand a, Operand b);
/// The hyperbolic sine.
SINTER_API Tensor sinh(Tensor x, Location location = Location::current());
/// The hyperbolic cosine.
SINTER_API Tensor cosh(Tensor x, Location location = Location::current());
/// The hyperbolic tangent.
SINTER_API Tensor tanh(Tensor x, Location location = Location::current());
/// The inverse hyperbolic sine.
SINTER_API Tensor asinh(Tensor x, Location location = Location::current());
/// The inverse hyperbolic cosine.
SINTER_API Tensor acosh(Tensor x, Location location = Location::current());
/// The inverse hyperbolic tangent.
SINTER_API Tensor atanh(Tensor x, Location location = Location::current());

}  // namespace sinter
