// The circular functions and their inverses.
#include <cstddef>
#include <numbers>

#include "codegen/math/coefficients.h"
#include "codegen/math/floats.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

// An angle as a number of quarter turns, of which only the two low bits count, and a rest of at most about pi/4.
struct Angle {
  Val quarters;
  Val rest;
};

// a - n pi/2, by products that are exact because they are fused.
Val subtract_fused(const Val& a, const Val& n) {
  Val rest = a;
  for (const double piece : kHalfPi.of(a)) rest = mad(n, -piece, rest);
  return rest;
}

// The same, by products that are exact because they are short. There are more of them, so their roundings are kept.
Val subtract_unfused(const Val& a, const Val& n) {
  constexpr std::size_t kExactSteps = 2;  // These leave no more bits than a float holds.
  const auto pieces = kHalfPiShort.of(a);
  Val rest = a;
  for (const double piece : pieces.first(kExactSteps)) rest = mad(n, -piece, rest);
  Val lost = n * -pieces.back();
  for (const double piece : pieces.subspan(kExactSteps, pieces.size() - kExactSteps - 1)) {
    const Val product = n * piece;
    const Val next = rest - product;
    lost = lost + ((rest - next) - product);
    rest = next;
  }
  return rest + lost;
}

// `a` is not negative. An infinite one has a NaN for its rest.
Angle reduce_angle(const Val& a) {
  constexpr double kLargestRest = 1;  // Only an angle too large to reduce gets here. It keeps sin and cos within 1.
  const Whole n = nearest_whole(a, 2 / std::numbers::pi);
  const Val rest = has_fma(a) ? subtract_fused(a, n.value) : subtract_unfused(a, n.value);
  return {n.bits, select(a < kInfinity, select(abs(rest) < kLargestRest, rest, kLargestRest), kNan)};
}

// `x`, negated where the top bit of `bits` is set.
Val flip_sign(const Val& x, const Val& bits) {
  return bitcast(bits_of(x) ^ (bits & bits_of(x.constant(-0.0))), x.type());
}

Val sine_of(const Val& quarters, const Val& rest) {
  const Val square = rest * rest;
  const Val value = select((quarters & 1) == 0, odd_polynomial(rest, kSin), mad(polynomial(square, kCos), square, 1));
  return flip_sign(value, quarters << (bit_width(rest.type()) - 2));
}

// `quarters` pi/2 + angle.
Val add_quarters(double quarters, const Val& angle) {
  const auto half_pi = kHalfPi.of(angle);
  return (angle + quarters * half_pi[1]) + quarters * half_pi[0];
}

// asin(a) where `central`, which is up to 1/2, and beyond that acos(a), as 2 asin(sqrt((1 - a) / 2)).
Val folded_arcsine(const Val& a, const Val& central) {
  const Val square = select(central, a * a, mad(a, -0.5, 0.5));
  const Val s = select(central, a, math::sqrt(square));
  const Val angle = mad(polynomial(square, kAsin) * square, s, s);
  return select(central, angle, angle + angle);
}

// atan(ratio), or where `steep` atan(1 / ratio), for a ratio from 0 to 1.
Val unfolded_arctangent(const Val& ratio, const Val& steep) {
  const Val angle = odd_polynomial(ratio, kAtan);
  return select(steep, add_quarters(1, -angle), angle);
}

}  // namespace

Val sin(const Val& x) {
  const auto [quarters, rest] = reduce_angle(abs(x));
  return flip_sign(sine_of(quarters, rest), bits_of(x));
}

Val cos(const Val& x) {
  const auto [quarters, rest] = reduce_angle(abs(x));
  return sine_of(quarters + 1, rest);
}

Val tan(const Val& x) {
  const auto [quarters, rest] = reduce_angle(abs(x));
  const Val tangent = odd_polynomial(rest, kTan);
  // Only an angle too large to reduce can leave nothing after an odd number of quarters.
  const Val upright = ((quarters & 1) == 0) | (rest == 0);
  return flip_sign(select(upright, tangent, quotient(x.constant(-1), tangent)), bits_of(x));
}

Val asin(const Val& x) {
  const Val central = abs(x) <= 0.5;
  const Val angle = folded_arcsine(abs(x), central);
  return copysign(select(central, angle, add_quarters(1, -angle)), x);
}

Val acos(const Val& x) {
  const Val central = abs(x) <= 0.5;
  const Val angle = folded_arcsine(abs(x), central);
  return select(central, add_quarters(1, -copysign(angle, x)), select(x < 0, add_quarters(2, -angle), angle));
}

Val atan(const Val& x) {
  constexpr double kVertical = 0x1p60;  // From here on the result rounds to pi/2.
  const Val a = abs(x);
  const Val steep = a > 1;
  return copysign(unfolded_arctangent(select(steep, quotient(x.constant(1), at_most(a, kVertical)), a), steep), x);
}

Val atan2(const Val& y, const Val& x) {
  const Val steep = abs(y) > abs(x);
  const Val shorter = select(steep, abs(x), abs(y));
  const Val longer = select(steep, abs(y), abs(x));
  // Two zeros lie on the axis, and two infinities on the diagonal.
  const Val ratio = select(shorter == longer, select(longer == 0, 0, x.constant(1)), divide(shorter, longer));
  const Val angle = unfolded_arctangent(ratio, steep);
  const Val leftwards = bitcast(x, signed_type(x.type())) < 0;
  return copysign(select(leftwards, add_quarters(2, -angle), angle), y);
}

}  // namespace sinter::codegen::math
