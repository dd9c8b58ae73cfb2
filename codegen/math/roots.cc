// sqrt, rsqrt and hypot.
#include <cmath>

#include "codegen/math/floats.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

// x = `value` * `root_scale`^2, with the value far from both overflow and underflow.
struct Centred {
  Val value;
  Val root_scale;
  Val inverse_root_scale;
};

Centred centre(const Val& x) {
  const double step = std::ldexp(1.0, (exponent_bias(x) + 1) / 4);
  const auto factor = [small = x < 1, &x](double up) { return select(small, up, x.constant(1 / up)); };
  return {x * factor(step * step), factor(1 / step), factor(step)};
}

// 1 / sqrt(x) within 2 ULP on Vulkan, for a centred x. The instructions promise about 20 bits, in f64 too.
Val refined_rsqrt(const Val& x) {
  Val y = 1 / codegen::sqrt(x);
  for (int step = 0; step < by_type(x, 1, 2); ++step) y = mad(mad(-(x * y), y, 1), 0.5 * y, y);
  return y;
}

}  // namespace

Val sqrt(const Val& x) {
  if (has_exact_division(x)) return codegen::sqrt(x);
  const Centred centred = centre(x);
  const Val& v = centred.value;
  const Val rough = x.type() == Type::kF32 ? codegen::sqrt(v) : v * refined_rsqrt(v);
  // sqrt(v) = h + (v - h^2) / (sqrt(v) + h) for any h. A short h makes the difference exact, and the quotient small.
  const Val h = high_half(rough);
  const Val root = mad(mad(-h, h, v), reciprocal(rough + h), h) * centred.root_scale;
  return select((x > 0) & (x < kInfinity), root, select(x < 0, kNan, x));
}

Val rsqrt(const Val& x) {
  if (has_approximations(x)) {
    const Val subnormal = x < 0x1p-126;  // The instruction would take it for zero.
    const Val y = approximate_rsqrt(select(subnormal, x * 0x1p24, x));
    return select(subnormal, y * 0x1p12, y);
  }
  if (has_exact_division(x)) return 1 / codegen::sqrt(x);
  const Centred centred = centre(x);
  const Val y = refined_rsqrt(centred.value) * centred.inverse_root_scale;
  return select(x > 0, select(x < kInfinity, y, 0), select(x == 0, copysign(kInfinity, x), kNan));
}

Val hypot(const Val& a, const Val& b) {
  // Sides whose squares would overflow or underflow are scaled by a power of two that suits all such sides.
  const double far = by_type(a, 0x1p42, 0x1p340);
  const double step = by_type(a, 0x1p88, 0x1p700);
  const Val longer = max(abs(a), abs(b));
  const auto factor = [&](double up) {
    return select(longer > far, 1 / up, select(longer < 1 / far, up, a.constant(1)));
  };
  const Val inward = factor(step);
  const Val x = a * inward;
  const Val y = b * inward;
  const Val length = math::sqrt(mad(x, x, y * y)) * factor(1 / step);
  return select((abs(a) == kInfinity) | (abs(b) == kInfinity), kInfinity, length);
}

}  // namespace sinter::codegen::math
