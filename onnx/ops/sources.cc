// Ops that make a tensor from shapes and numbers alone.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

// One whose value is a tensor is loaded with the model.
Tensor constant(const Call& call) {
  if (call.is_set("value_int")) return tensor(call.integer("value_int"), call.device());
  if (call.is_set("value_ints")) return call.constant(call.integers("value_ints"));
  if (call.is_set("value_float")) return tensor(static_cast<float>(call.real("value_float", 0)), call.device());
  if (call.is_set("value_floats")) return tensor(call.attribute("value_floats").floats, call.device());
  Call::refuse("a sparse or string constant");
}

Tensor constant_of_shape(const Call& call) {
  const Shape shape = call.integers_in(0);
  const std::optional<Value>& value = call.node().value;
  if (!value) return zeros(shape, call.device());
  Call::require(element_count(value->shape) == 1, "its value must have one element");
  return full(shape, value->numbers()[0], value->dtype, call.device());
}

Tensor shape_of(const Call& call) {
  const Shape& shape = call.value(0).shape;
  const std::int64_t rank = std::ssize(shape);
  const auto clamped = [&](std::int64_t at) { return std::clamp<std::int64_t>(at < 0 ? at + rank : at, 0, rank); };
  const std::int64_t start = clamped(call.integer("start", 0));
  return call.constant({shape.begin() + start, shape.begin() + std::max(start, clamped(call.integer("end", rank)))});
}

Tensor size_of(const Call& call) { return tensor(element_count(call.value(0).shape), call.device()); }

Tensor range(const Call& call) {
  const DType dtype = call.value(0).dtype;
  const auto number = [&](std::size_t input) {
    return is_floating(dtype) ? Number(call.number_in(input)) : Number(call.integer_in(input));
  };
  return arange(number(0), number(1), number(2), dtype, call.device());
}

Tensor eye_like(const Call& call) {
  const Value& x = call.value(0);
  Call::require(x.shape.size() == 2, "its input must be a matrix");
  return eye(x.shape[0], x.shape[1], call.integer("k", 0), call.dtype("dtype", x.dtype), call.device());
}

Tensor cosine_window(const Call& call, double mean, double first, double second) {
  const std::int64_t size = call.integer_in(0);
  const double period = static_cast<double>(size) - (call.flag("periodic", true) ? 0 : 1);
  const DType dtype = call.dtype("output_datatype", f32);
  const Tensor angles = arange(size, working_type(dtype), call.device()) * (2 * std::numbers::pi / period);
  return astype(mean - (cos(angles) * first) + (cos(angles * 2) * second), dtype);
}

Tensor hann(const Call& call) { return cosine_window(call, 0.5, 0.5, 0); }
Tensor blackman(const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

Tensor hamming(const Call& call) {
  constexpr std::int64_t kWithCoefficients = 29;
  if (call.opset() < kWithCoefficients) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha", 0.54), call.real("beta", 0.46), 0);
}

}  // namespace

OpTable source_ops() {
  return {{"BlackmanWindow", one<blackman>},
          {"Constant", one<constant>},
          {"ConstantOfShape", one<constant_of_shape>, 9},
          {"EyeLike", one<eye_like>, 9, 0},
          {"HammingWindow", one<hamming>},
          {"HannWindow", one<hann>},
          {"Range", one<range>},
          {"Shape", one<shape_of>, 1, 0},
          {"Size", one<size_of>, 1, 0}};
}

}  // namespace sinter::onnx
