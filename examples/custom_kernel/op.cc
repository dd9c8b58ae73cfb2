// What the op means, on any device.
#include <sinter/sinter.h>

#include "quantize.h"

namespace example {
namespace {

namespace st = sinter;

std::vector<st::TensorType> shape_rule(std::span<const st::TensorType> inputs, const st::OpAttributes& attributes) {
  if (inputs.size() != 2) throw st::Error(st::ErrorCode::kInvalidArgument, "it takes x and the levels");
  if (inputs[0].dtype != st::f32 || inputs[1].dtype != st::f32) {
    throw st::Error(st::ErrorCode::kDTypeMismatch, "both inputs must be f32");
  }
  if (inputs[1].shape.size() != 1 || inputs[1].shape[0] == 0) {
    throw st::Error(st::ErrorCode::kShapeMismatch, "the levels must have one axis, and not be empty");
  }
  static_cast<void>(attributes.number("scale"));  // Throws if it is missing.
  return {{st::i32, inputs[0].shape}, inputs[0]};
}

std::vector<st::Tensor> decomposition(std::span<const st::Tensor> inputs, const st::OpAttributes& attributes) {
  const st::Tensor& x = inputs[0];
  const st::Tensor levels = inputs[1] * attributes.number("scale");
  const st::Tensor code = st::argmin(st::abs(st::expand_dims(x, -1) - levels), -1);
  return {st::astype(code, st::i32), x - st::take(levels, code, 0)};
}

}  // namespace

st::CustomOp define_quantize() {
  return st::custom_op(
      {.name = kQuantize, .outputs = {"code", "error"}, .shape_rule = shape_rule, .decomposition = decomposition});
}

}  // namespace example
