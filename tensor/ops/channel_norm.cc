#include "sinter/channel_norm.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

void check_norm(const Call& call, const Tensor& x, std::initializer_list<const Tensor*> parameters, double eps) {
  if (x.ndim() < 2) call.fail(ErrorCode::kShapeMismatch, "needs an input of shape (N, C, ...)");
  const Shape channels = {x.shape()[1]};
  for (const Tensor* parameter : parameters) {
    if (parameter != nullptr && parameter->shape() != channels) {
      call.fail(ErrorCode::kShapeMismatch,
                "a statistic, a weight or a bias must have the shape " + to_string(channels));
    }
  }
  if (!std::isfinite(eps) || eps < 0) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("eps (%g) must be finite and not negative", eps));
  }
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

// Gives `x` a mean of 0 and a variance of 1 over `axes`.
Tensor standardize(const Recorder& r, const Tensor& x, const AxisList& axes, double eps) {
  const Tensor centred = r.apply(Op::kSubtract, x, r.mean(x, axes, true));
  Tensor variance = r.mean(r.apply(Op::kMultiply, centred, centred), axes, true);
  return r.apply(Op::kMultiply, centred, r.apply(Op::kRsqrt, r.apply(Op::kAdd, std::move(variance), argument(eps))));
}

}  // namespace

Tensor batch_norm(Tensor x, std::optional<Tensor> running_mean, std::optional<Tensor> running_var,
                  std::optional<Tensor> weight, std::optional<Tensor> bias, double eps, Location location) {
  const Call call("batch_norm", location,
                  {&x, tensor_in(running_mean), tensor_in(running_var), tensor_in(weight), tensor_in(bias)});
  check_norm(call, x, {tensor_in(running_mean), tensor_in(running_var), tensor_in(weight), tensor_in(bias)}, eps);
  if (running_mean.has_value() != running_var.has_value()) {
    call.fail(ErrorCode::kInvalidArgument, "needs both running statistics, or neither");
  }
  const DType dtype = floating_type(x.dtype());
  const DType wide = working_type(dtype);

  const Recorder r = call.composition();
  x = r.cast(std::move(x), wide);
  if (running_mean && running_var) {
    // The statistics fold into the weight and the bias. With eps as a constant, that is work on weights alone.
    Tensor scale = r.apply(Op::kRsqrt, r.apply(Op::kAdd, r.cast(std::move(*running_var), wide), literal(eps)));
    if (weight) scale = r.apply(Op::kMultiply, std::move(scale), r.cast(std::move(*weight), wide));
    Term shift = bias ? Term(r.cast(std::move(*bias), wide)) : literal(0);
    bias =
        r.apply(Op::kSubtract, std::move(shift), r.apply(Op::kMultiply, r.cast(std::move(*running_mean), wide), scale));
    weight = std::move(scale);
  } else {
    AxisList axes = axis_range(0, x.ndim());
    axes.erase(axes.begin() + 1);
    x = standardize(r, x, axes, eps);
  }
  return r.cast(scale_and_shift(r, std::move(x), std::move(weight), std::move(bias)), dtype);
}

Tensor group_norm(Tensor x, std::int64_t num_groups, std::optional<Tensor> weight, std::optional<Tensor> bias,
                  double eps, Location location) {
  const Call call("group_norm", location, {&x, tensor_in(weight), tensor_in(bias)});
  check_norm(call, x, {tensor_in(weight), tensor_in(bias)}, eps);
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
  x = r.reshape(standardize(r, x, {2, 3}, eps), shape);
  return r.cast(scale_and_shift(r, std::move(x), std::move(weight), std::move(bias)), dtype);
}

}  // namespace sinter
