#include "codegen/math/rough.h"

#include <numbers>

#include "codegen/builder.h"
#include "codegen/math/math.h"

namespace sinter::codegen::math {
namespace {

using std::numbers::log2e;

// Both GPU targets have an exp2 and a reciprocal that are good enough. Vulkan's exp2 is within 3 + 2|x| ULP.
bool has_rough_instructions(const Val& x) {
  return x.type() == Type::kF32 && x.builder().target().kind != DeviceKind::kCpu;
}

}  // namespace

Val rough_exp(const Val& x) {
  if (!has_rough_instructions(x)) return exp(x);
  const Val root = approximate_exp2(x * (log2e / 2));  // Squaring makes the subnormals that exp2 would flush.
  return root * root;
}

Val rough_sigmoid(const Val& x) {
  if (!has_rough_instructions(x)) return sigmoid(x);
  // 1 / (1 + exp(-x)), with the denominator scaled down so that it stays finite until the result is 0.
  constexpr int kShift = 32;
  constexpr double kScale = 0x1p-32;
  return approximate_reciprocal(approximate_exp2(mad(x, -log2e, -kShift)) + kScale) * kScale;
}

}  // namespace sinter::codegen::math
