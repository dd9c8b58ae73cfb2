// The norms: over the last axes, and by channel.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/channel_norm.h"
#include "sinter/nn.h"
#include "tensor/ops/named_op.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

void check_eps(const Call& call, double eps) {
  if (!std::isfinite(eps) || eps < 0) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("eps (%g) must be finite and not negative", eps));
  }
}

// Checks the arguments of a norm over the last axes, and returns those.
AxisList normalized_axes(const Call& call, const Tensor& x, const Shape& normalized_shape,
                         std::initializer_list<const Tensor*> parameters, double eps) {
  const Shape& shape = x.shape();
  if (normalized_shape.empty() || normalized_shape.size() > shape.size() ||
      !std::equal(normalized_shape.begin(), normalized_shape.end(), shape.end() - normalized_shape.size())) {
    call.fail(ErrorCode::kShapeMismatch,
              "the normalized shape " + to_string(normalized_shape) + " is not that of the input's last axes");
  }
  for (const Tensor* parameter : parameters) {
    if (parameter != nullptr && parameter->shape() != normalized_shape) {
      call.fail(ErrorCode::kShapeMismatch,
                "a weight or a bias must have the normalized shape " + to_string(normalized_shape));
    }
  }
  check_eps(call, eps);
  return axis_range(x.ndim() - static_cast<int>(normalized_shape.size()), x.ndim());
}

// `x op parameter`, or `x` if there is no parameter.
Tensor with_parameter(const Recorder& r, Op op, Tensor x, std::optional<Tensor> parameter) {
  if (!parameter) return x;
  Tensor wide = r.cast(std::move(*parameter), x.dtype());
  return r.apply(op, std::move(x), std::move(wide));
}

// The shape of a norm's weight. If the weight is undefined, the norm itself says so.
Shape shape_of(const Tensor& weight) { return weight.defined() ? weight.shape() : Shape{}; }

void check_channel_norm(const Call& call, const Tensor& x, std::initializer_list<const Tensor*> parameters,
                        double eps) {
  if (x.ndim() < 2) call.fail(ErrorCode::kShapeMismatch, "needs an input of shape (N, C, ...)");
  const Shape channels = {x.shape()[1]};
  for (const Tensor* parameter : parameters) {
    if (parameter != nullptr && parameter->shape() != channels) {
      call.fail(ErrorCode::kShapeMismatch,
                "a statistic, a weight or a bias must have the shape " + to_string(channels));
    }
  }
  check_eps(call, eps);
}

// `x op parameter`, where the parameter lies along axis 1 of `x`; or `x` if there is no parameter.
Tensor by_channel(const Recorder& r, Op op, Tensor x, std::optional<Tensor> parameter) {
  if (!parameter) return x;
  View along_channels{x.shape()};
  along_channels.strides.resize(x.ndim(), 0);
  along_channels.strides[1] = 1;
  Tensor spread = r.view(r.cast(std::move(*parameter), x.dtype()), along_channels);
  return r.apply(op, std::move(x), std::move(spread));
}

Tensor scale_and_shift(const Recorder& r, Tensor x, std::optional<Tensor> scale, std::optional<Tensor> shift) {
  return by_channel(r, Op::kAdd, by_channel(r, Op::kMultiply, std::move(x), std::move(scale)), std::move(shift));
}

Tensor over_root_mean_square(const Recorder& r, const Tensor& x, const AxisList& axes, double eps) {
  Tensor mean_square = r.mean(r.apply(Op::kMultiply, x, x), axes, true);
  return r.apply(Op::kMultiply, x, r.apply(Op::kRsqrt, r.apply(Op::kAdd, std::move(mean_square), argument(eps))));
}

// Gives `x` a mean of 0 and a variance of 1 over `axes`.
Tensor standardize(const Recorder& r, const Tensor& x, const AxisList& axes, double eps) {
  return over_root_mean_square(r, r.apply(Op::kSubtract, x, r.mean(x, axes, true)), axes, eps);
}

}  // namespace

Tensor layer_norm(Tensor x, const Shape& normalized_shape, std::optional<Tensor> weight, std::optional<Tensor> bias,
                  std::optional<double> eps, Location location) {
  const Call call("layer_norm", location, {&x, tensor_in(weight), tensor_in(bias)});
  const double epsilon = eps.value_or(kLayerNormEpsilon);
  const AxisList axes = normalized_axes(call, x, normalized_shape, {tensor_in(weight), tensor_in(bias)}, epsilon);
  const bool has_weight = weight.has_value();
  const bool has_bias = bias.has_value();
  const NamedComposition named("layer_norm", location, {&x, tensor_in(weight), tensor_in(bias)});
  const Recorder r = call.composition();
  const DType dtype = floating_type(x.dtype());
  Tensor result = standardize(r, r.cast(std::move(x), working_type(dtype)), axes, epsilon);
  result = with_parameter(r, Op::kMultiply, std::move(result), std::move(weight));
  result = r.cast(with_parameter(r, Op::kAdd, std::move(result), std::move(bias)), dtype);
  return named.offer(std::move(result), [&] {
    return OpAttributes{{"axis", axes[0]}, {"eps", epsilon}, {"weight", has_weight}, {"bias", has_bias}};
  });
}

Tensor layer_norm(Tensor x, Tensor weight, std::optional<Tensor> bias, std::optional<double> eps, Location location) {
  const Shape normalized_shape = shape_of(weight);
  return layer_norm(std::move(x), normalized_shape, std::move(weight), std::move(bias), eps, location);
}

Tensor rms_norm(Tensor x, const Shape& normalized_shape, std::optional<Tensor> weight, std::optional<double> eps,
                Location location) {
  const Call call("rms_norm", location, {&x, tensor_in(weight)});
  const double epsilon =
      eps.value_or(x.dtype() == f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon());
  const AxisList axes = normalized_axes(call, x, normalized_shape, {tensor_in(weight)}, epsilon);
  const NamedComposition named("rms_norm", location, {&x, tensor_in(weight)});
  const Recorder r = call.composition();
  const DType dtype = floating_type(x.dtype());
  Tensor result = over_root_mean_square(r, r.cast(std::move(x), working_type(dtype)), axes, epsilon);
  result = r.cast(with_parameter(r, Op::kMultiply, std::move(result), std::move(weight)), dtype);
  return named.offer(std::move(result), [&] { return OpAttributes{{"axis", axes[0]}, {"eps", epsilon}}; });
}

Tensor rms_norm(Tensor x, Tensor weight, std::optional<double> eps, Location location) {
  const Shape normalized_shape = shape_of(weight);
  return rms_norm(std::move(x), normalized_shape, std::move(weight), eps, location);
}

Tensor batch_norm(Tensor x, std::optional<Tensor> running_mean, std::optional<Tensor> running_var,
                  std::optional<Tensor> weight, std::optional<Tensor> bias, std::optional<double> eps,
                  Location location) {
  const Call call("batch_norm", location,
                  {&x, tensor_in(running_mean), tensor_in(running_var), tensor_in(weight), tensor_in(bias)});
  const double epsilon = eps.value_or(kChannelNormEpsilon);
  check_channel_norm(call, x, {tensor_in(running_mean), tensor_in(running_var), tensor_in(weight), tensor_in(bias)},
                     epsilon);
  if (running_mean.has_value() != running_var.has_value()) {
    call.fail(ErrorCode::kInvalidArgument, "needs both running statistics, or neither");
  }
  const DType dtype = floating_type(x.dtype());
  const DType wide = working_type(dtype);

  const Recorder r = call.composition();
  x = r.cast(std::move(x), wide);
  if (running_mean && running_var) {
    // The statistics fold into the weight and the bias. With eps as a constant, that is work on weights alone.
    Tensor scale = r.apply(Op::kRsqrt, r.apply(Op::kAdd, r.cast(std::move(*running_var), wide), literal(epsilon)));
    if (weight) scale = r.apply(Op::kMultiply, std::move(scale), r.cast(std::move(*weight), wide));
    Term shift = bias ? Term(r.cast(std::move(*bias), wide)) : literal(0);
    bias =
        r.apply(Op::kSubtract, std::move(shift), r.apply(Op::kMultiply, r.cast(std::move(*running_mean), wide), scale));
    weight = std::move(scale);
  } else {
    AxisList axes = axis_range(0, x.ndim());
    axes.erase(axes.begin() + 1);
    x = standardize(r, x, axes, epsilon);
  }
  return r.cast(scale_and_shift(r, std::move(x), std::move(weight), std::move(bias)), dtype);
}

Tensor group_norm(Tensor x, std::int64_t num_groups, std::optional<Tensor> weight, std::optional<Tensor> bias,
                  std::optional<double> eps, Location location) {
  const Call call("group_norm", location, {&x, tensor_in(weight), tensor_in(bias)});
  const double epsilon = eps.value_or(kChannelNormEpsilon);
  check_channel_norm(call, x, {tensor_in(weight), tensor_in(bias)}, epsilon);
  const Shape shape = x.shape();
  if (num_groups < 1 || shape[1] % num_groups != 0) {
    call.fail(num_groups < 1 ? ErrorCode::kInvalidArgument : ErrorCode::kShapeMismatch,
              absl::StrFormat("%d channels do not make %d equal groups", shape[1], num_groups));
  }
  // The channels keep an axis apart from the pixels, so that they can be stored last.
  const Shape grouped = {shape[0], num_groups, shape[1] / num_groups, count_along(shape, axis_range(2, x.ndim()))};
  call.check_shape(grouped);
  const DType dtype = floating_type(x.dtype());

  const Recorder r = call.composition();
  x = r.cast(r.reshape(std::move(x), grouped), working_type(dtype));
  x = r.reshape(standardize(r, x, {2, 3}, epsilon), shape);
  return r.cast(scale_and_shift(r, std::move(x), std::move(weight), std::move(bias)), dtype);
}

}  // namespace sinter
