#include "codegen/math/rough.h"

#include <numbers>

#include "codegen/builder.h"
#include "codegen/math/coefficients.h"
#include "codegen/math/floats.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

using std::numbers::log2e;

// Both GPU targets have an exp2 and a reciprocal that are good enough. Vulkan's exp2 is within 3 + 2|x| ULP.
bool has_rough_instructions(const Val& x) { return x.builder().target().kind != DeviceKind::kCpu; }

// The square root of exp(x), times 2^shift, for the CPU. It is a normal number wherever exp(x) is neither 0 nor
// infinite, so one power of two scales it, and its argument is small enough for six terms of Taylor's series.
Val root_of_exp(const Val& x, int shift) {
  constexpr double kLimit = 110;
  const Val limited = clamp(x, -kLimit, kLimit);
  const Whole n = nearest_whole(limited, log2e / 2);
  const Val rest = mad(n.value, -2 * std::numbers::ln2, limited);
  Val sum = x.constant(1.0 / 3840);
  for (const double term : {1.0 / 384, 1.0 / 48, 1.0 / 8, 1.0 / 2, 1.0}) sum = mad(sum, rest, term);
  return sum * power_of_two(n, shift);
}

}  // namespace

Val rough_exp(const Val& x) {
  if (x.type() != Type::kF32) return exp(x);
  // Squaring makes the subnormals that exp2 would flush.
  const Val root = has_rough_instructions(x) ? approximate_exp2(x * (log2e / 2)) : root_of_exp(x, 0);
  return root * root;
}

Val rough_sigmoid(const Val& x) {
  if (x.type() != Type::kF32) return sigmoid(x);
  // 1 / (1 + exp(-x)), with the denominator scaled down so that it stays finite until the result is 0.
  constexpr int kShift = 32;
  constexpr double kScale = 0x1p-32;
  if (!has_rough_instructions(x)) {
    const Val root = root_of_exp(-x, -kShift / 2);
    return kScale / mad(root, root, kScale);
  }
  return approximate_reciprocal(approximate_exp2(mad(x, -log2e, -kShift)) + kScale) * kScale;
}

Val rough_erfc(const Val& x) {
  if (x.type() != Type::kF32) return erfc(x);
  const Val a = at_most(abs(x), 10.1);  // From here on the result rounds to zero.
  const Val stretched = mad(a, 0.375, 1);
  const Val t = has_rough_instructions(x) ? approximate_reciprocal(stretched) : 1 / stretched;
  const Val upper_tail = t * polynomial(t, kRoughErfc) * rough_exp(-a * a);
  return select(x < 0, 2 - upper_tail, upper_tail);
}

}  // namespace sinter::codegen::math
