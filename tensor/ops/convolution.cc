#include "sinter/convolution.h"

#include <algorithm>
#include <utility>

#include "sinter/elementwise.h"
#include "tensor/ops/convolution_recorder.h"
#include "tensor/ops/named_op.h"
#include "tensor/region.h"

namespace sinter {
namespace {

// Checks the channels of the input against the weight. The result has no slides yet.
Convolution match_channels(const Call& call, const Tensor& x, const Tensor& weight, int rank, Direction direction,
                           std::int64_t groups) {
  const int first = first_spatial_axis(call, x, rank);
  check_setting(call, "groups", groups, rank, 1);
  const bool forward = direction == Direction::kForward;
  const std::int64_t channels = x.shape()[first - 1];
  const Shape& shape = weight.shape();
  if (channels % groups != 0) {
    call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("%d channels do not make %d equal groups", channels, groups));
  }
  if (weight.ndim() != rank + 2 || (forward ? shape[1] != channels / groups : shape[0] != channels)) {
    const std::string leading =
        forward ? absl::StrFormat("O, %d", channels / groups) : absl::StrFormat("%d, O / groups", channels);
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("needs a weight of shape (%s, %s)", leading, rank == 1 ? "K" : "KH, KW"));
  }
  if (shape[0] % groups != 0) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("%d output channels do not make %d equal groups", shape[0], groups));
  }
  call.check_shape({groups, shape[1]});
  return {.batch = first == 2 ? x.shape()[0] : 1,
          .groups = groups,
          .inputs = channels / groups,
          .outputs = forward ? shape[0] / groups : shape[1]};
}

// The slide that undoes the change of size that `forward` makes, giving `extra` elements more.
Slide transposed(const Call& call, const Slide& forward, std::int64_t extent, std::int64_t extra) {
  if (extra >= std::max(forward.stride, forward.dilation)) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("output_padding (%d) must be less than the stride or the dilation", extra));
  }
  call.check_shape({extent, forward.stride});
  const std::int64_t count = (extent - 1) * forward.stride + forward.span() - 2 * forward.padding + extra;
  if (count < 1) {
    call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("padding (%d) leaves no result", forward.padding));
  }
  return {.size = forward.size,
          .dilation = forward.dilation,
          .padding = forward.span() - 1 - forward.padding,
          .count = count,
          .spacing = forward.stride};
}

Slides find_slides(const Call& call, const Tensor& x, const Tensor& weight, Direction direction,
                   const ConvTransposeOptions& options) {
  const int rank = weight.ndim() - 2;
  check_setting(call, "stride", options.stride, rank, 1);
  check_setting(call, "padding", options.padding, rank, 0);
  check_setting(call, "output_padding", options.output_padding, rank, 0);
  check_setting(call, "dilation", options.dilation, rank, 1);
  Slides slides;
  for (int i = 0; i < rank; ++i) {
    const std::int64_t extent = x.shape()[x.ndim() - rank + i];
    Slide slide{weight.shape()[2 + i], options.stride[i], options.dilation[i], options.padding[i]};
    check_setting(call, "the kernel size", slide.size, rank, 1);
    if (direction == Direction::kForward) {
      slide.count = count_windows(call, slide, extent);
    } else {
      slide = transposed(call, slide, extent, options.output_padding[i]);
    }
    slides.push_back(slide);
  }
  return slides;
}

OpAttributes attributes_of(const ConvTransposeOptions& options, int rank) {
  const auto list = [rank](const Extents& setting) {
    return rank == 1 ? Shape{setting[0]} : Shape{setting[0], setting[1]};
  };
  return {{"stride", list(options.stride)},
          {"padding", list(options.padding)},
          {"output_padding", list(options.output_padding)},
          {"dilation", list(options.dilation)},
          {"groups", options.groups}};
}

// The input's cotangent is the convolution the other way. Going back through the windows would store them all.
Tensor pull_input(const Tensor& x, const Tensor& weight, const Tensor& cotangent, Direction direction,
                  const ConvTransposeOptions& o, const Origin& origin) {
  const bool is_line = x.ndim() == 3;
  if (direction == Direction::kTransposed) {
    const ConvOptions plain{o.stride, o.padding, o.dilation, o.groups};
    const Tensor all = is_line ? conv1d(cotangent, weight, {}, plain, origin.location)
                               : conv2d(cotangent, weight, {}, plain, origin.location);
    return Recorder(x.device(), origin).view(all, {x.shape(), contiguous_strides(all.shape())});
  }
  const auto left_over = [&](int i) {
    return (x.shape()[2 + i] + (2 * o.padding[i]) - (o.dilation[i] * (weight.shape()[2 + i] - 1)) - 1) % o.stride[i];
  };
  ConvTransposeOptions back = o;
  back.output_padding = is_line ? Extents(left_over(0)) : Extents(left_over(0), left_over(1));
  return is_line ? conv_transpose1d(cotangent, weight, {}, back, origin.location)
                 : conv_transpose2d(cotangent, weight, {}, back, origin.location);
}

Tensor convolve(std::string_view name, int rank, Direction direction, Tensor x, Tensor weight,
                std::optional<Tensor> bias, const ConvTransposeOptions& options, Location location) {
  const Call call(name, location, {&x, &weight, tensor_in(bias)});
  const DType dtype = result_type(result_type(x.dtype(), weight.dtype()), bias ? bias->dtype() : boolean);
  call.check_dtype(dtype, DTypeSet::kNumeric);
  Convolution c = match_channels(call, x, weight, rank, direction, options.groups);
  c.slides = find_slides(call, x, weight, direction, options);
  const Shape per_channel = {c.groups * c.outputs};
  if (bias && bias->shape() != per_channel) {
    call.fail(ErrorCode::kShapeMismatch, "needs a bias of shape " + to_string(per_channel));
  }
  Shape shape = slid_shape(call, x.shape(), c.slides);
  shape[x.ndim() - rank - 1] = per_channel[0];
  call.check_shape(c.with(shape, &Slide::size));
  Shape batched = x.shape();
  if (x.ndim() == rank + 1) batched.insert(batched.begin(), 1);

  const NamedComposition named(name, location, {&x, &weight, tensor_in(bias)});
  const Recorder r = call.composition();
  const auto body = [&](Tensor images, Tensor filters, Tensor shift) {
    return record_convolution(r, c, direction, std::move(images), std::move(filters), std::move(shift));
  };
  const auto backward = [direction, options, origin = r.origin()](const Tensors& inputs, const Tensor& cotangent) {
    return Tensors{pull_input(inputs[0], inputs[1], cotangent, direction, options, origin)};
  };
  Tensor result =
      with_rule(Region::Kind::kShortcut, 1, r.origin(), backward, body, r.reshape(r.cast(std::move(x), dtype), batched),
                r.cast(std::move(weight), dtype), bias ? r.cast(std::move(*bias), dtype) : Tensor());
  return named.offer(r.reshape(std::move(result), shape), [&] { return attributes_of(options, rank); });
}

ConvTransposeOptions widened(const ConvOptions& options) {
  return {.stride = options.stride, .padding = options.padding, .dilation = options.dilation, .groups = options.groups};
}

}  // namespace

Tensor conv1d(Tensor x, Tensor weight, std::optional<Tensor> bias, const ConvOptions& options, Location location) {
  return convolve("conv1d", 1, Direction::kForward, std::move(x), std::move(weight), std::move(bias), widened(options),
                  location);
}

Tensor conv2d(Tensor x, Tensor weight, std::optional<Tensor> bias, const ConvOptions& options, Location location) {
  return convolve("conv2d", 2, Direction::kForward, std::move(x), std::move(weight), std::move(bias), widened(options),
                  location);
}

Tensor conv_transpose1d(Tensor x, Tensor weight, std::optional<Tensor> bias, const ConvTransposeOptions& options,
                        Location location) {
  return convolve("conv_transpose1d", 1, Direction::kTransposed, std::move(x), std::move(weight), std::move(bias),
                  options, location);
}

Tensor conv_transpose2d(Tensor x, Tensor weight, std::optional<Tensor> bias, const ConvTransposeOptions& options,
                        Location location) {
  return convolve("conv_transpose2d", 2, Direction::kTransposed, std::move(x), std::move(weight), std::move(bias),
                  options, location);
}

}  // namespace sinter
