// Normalizations.
#include <numeric>

#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

double epsilon_of(const Call& call) { return call.real("epsilon", 1e-5); }

/// The axes from the attribute "axis" on.
struct Trailing {
  Trailing(const Call& call, const Tensor& x) {
    for (int axis = call.axis(x.ndim(), -1); axis < x.ndim(); ++axis) {
      axes.push_back(axis);
      shape.push_back(x.shape()[axis]);
    }
  }

  std::vector<int> axes;
  Shape shape;
};

Tensors by_layer(const Call& call) {
  const Tensor x = call[0];
  const auto [axes, shape] = Trailing(call, x);
  const std::optional<Tensor> bias = call.optional(2);
  Tensor y;
  if (call[1].shape() == shape && (!bias || bias->shape() == shape)) {
    y = layer_norm(x, shape, call[1], bias, epsilon_of(call));
  } else {
    y = layer_norm(x, shape, {}, {}, epsilon_of(call)) * call[1];
    if (bias) y = y + *bias;
  }
  if (!call.wants(1) && !call.wants(2)) return {y};
  const Tensor wide = astype(x, working_type(x.dtype()));
  const DType stash = call.dtype("stash_type", f32);
  return {y, astype(mean(wide, axes, true), stash), astype(rsqrt(var(wide, axes, true) + epsilon_of(call)), stash)};
}

Tensor by_root_mean_square(const Call& call) {
  const Tensor x = call[0];
  const Tensor gain = call[1];
  const Shape shape = Trailing(call, x).shape;
  if (gain.shape() == shape && gain.dtype() == x.dtype()) return rms_norm(x, gain, epsilon_of(call));
  return astype(rms_norm(x, shape, {}, epsilon_of(call)) * gain, gain.dtype());
}

Tensor by_batch(const Call& call) {
  if (call.flag("training_mode") || call.wants(1)) Call::refuse("training mode");
  const Tensor x = call.ranked(0, 1);
  const Tensor y =
      batch_norm(x.ndim() == 1 ? expand_dims(x, 1) : x, call[3], call[4], call[1], call[2], epsilon_of(call));
  return astype(reshape(y, x.shape()), x.dtype());
}

Tensor by_instance(const Call& call) {
  const Tensor x = call.ranked(0, 2);
  return group_norm(x, x.shape()[1], call[1], call[2], epsilon_of(call));
}

// Opset 18 has a scale and a bias for each group, and later ones for each channel.
Tensor by_group(const Call& call) {
  const Tensor x = call.ranked(0, 2);
  const auto for_channels = [&](const Tensor& given) {
    return repeat(given, x.shape()[1] / std::max<std::int64_t>(given.size(), 1));
  };
  return group_norm(x, call.integer("num_groups"), for_channels(call[1]), for_channels(call[2]), epsilon_of(call));
}

Tensor by_mean_and_variance(const Call& call) {
  const Tensor x = astype(call[0], working_type(call.value(0).dtype));
  const std::vector<int> axes = Call::places(call.integers("axes", {0, 2, 3}), x.ndim());
  return astype((x - mean(x, axes, true)) / (sqrt(var(x, axes, true)) + call.real("epsilon", 1e-9)),
                call.value(0).dtype);
}

Tensor by_length(const Call& call) {
  const Tensor x = astype(call[0], working_type(call.value(0).dtype));
  const int axis = call.axis(x.ndim(), -1);
  const std::int64_t order = call.integer("p", 2);
  Call::require(order == 1 || order == 2, "p must be 1 or 2");
  const Tensor length = order == 1 ? sum(abs(x), axis, true) : sqrt(sum(square(x), axis, true));
  return astype(where(equal(length, 0), 0, x / length), call.value(0).dtype);
}

Tensor by_neighbours(const Call& call) {
  const Tensor x = astype(call.ranked(0, 2), working_type(call.value(0).dtype));
  const std::int64_t size = call.integer("size");
  Call::require(size > 0, "its size must be above 0");
  const Tensor squares = pad(square(x), 1, (size - 1) / 2, size / 2);
  Shape shape = x.shape();
  shape.push_back(size);
  Strides strides = contiguous_strides(squares.shape());
  strides.push_back(Strides(strides)[1]);
  const Tensor energy =
      (mean(as_strided(squares, shape, strides), -1) * call.real("alpha", 1e-4)) + call.real("bias", 1);
  return astype(x / pow(energy, call.real("beta", 0.75)), call.value(0).dtype);
}

}  // namespace

OpTable norm_ops() {
  return {{"BatchNormalization", one<by_batch>},
          {"GroupNormalization", one<by_group>},
          {"InstanceNormalization", one<by_instance>},
          {"LRN", one<by_neighbours>},
          {"LayerNormalization", by_layer},
          {"LpNormalization", one<by_length>},
          {"MeanVarianceNormalization", one<by_mean_and_variance>},
          {"RMSNormalization", one<by_root_mean_square>}};
}

}  // namespace sinter::onnx
