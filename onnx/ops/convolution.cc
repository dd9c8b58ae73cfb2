// Convolutions of up to three axes, and their transposes of up to two.
#include "onnx/ops/ops.h"
#include "onnx/ops/windows.h"

namespace sinter::onnx {
namespace {

Integers sizes_of(const Tensor& weight) { return {weight.shape().begin() + 2, weight.shape().end()}; }

Tensor convolve_planes(Tensor x, const Tensor& weight, const std::optional<Tensor>& bias, Windows windows,
                       std::int64_t groups) {
  for (int axis = 2; Window& window : windows) {
    if (window.before != window.after)
      x = pad(x, axis, std::exchange(window.before, 0), std::exchange(window.after, 0));
    ++axis;
  }
  const ConvOptions options{extents_of(windows, &Window::stride), extents_of(windows, &Window::before),
                            extents_of(windows, &Window::dilation), groups};
  return windows.size() == 1 ? conv1d(x, weight, bias, options) : conv2d(x, weight, bias, options);
}

// The steps along the depth join the batch, and the taps along it the channels.
Tensor convolve_volumes(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                        const Windows& windows, std::int64_t groups) {
  const Window& deep = windows[0];
  const Tensor padded = pad(x, 2, deep.before, deep.after);
  const Shape& in = padded.shape();
  Call::require(in[2] >= deep.reach(), "its kernel must not be larger than its padded input");
  const std::int64_t steps = ((in[2] - deep.reach()) / deep.stride) + 1;
  const Strides strides = contiguous_strides(in);
  const Tensor taps = as_strided(padded, {in[0], steps, in[1], deep.size, in[3], in[4]},
                                 {strides[0], stride_of(steps, strides[2], deep.stride), strides[1],
                                  stride_of(deep.size, strides[2], deep.dilation), in[4], 1});
  const Shape& filters = weight.shape();
  const Tensor planes = convolve_planes(reshape(taps, {in[0] * steps, in[1] * deep.size, in[3], in[4]}),
                                        reshape(weight, {filters[0], filters[1] * deep.size, filters[3], filters[4]}),
                                        bias, {windows[1], windows[2]}, groups);
  return moveaxis(reshape(planes, {in[0], steps, filters[0], planes.shape()[2], planes.shape()[3]}), 1, 2);
}

Tensor convolution(const Call& call) { return convolve(call, call[0], call[1], call.optional(2)); }

Tensor transposed_convolution(const Call& call) {
  const Tensor x = call.ranked(0, 3);
  if (x.ndim() > 4) Call::refuse("a transposed convolution of over two axes");
  const Tensor weight = call.ranked(1, x.ndim(), x.ndim());
  Windows windows = stated_windows(call, sizes_of(weight));
  const Integers further = call.integers("output_padding", Integers(windows.size()));
  const Integers wanted = call.integers("output_shape");
  Call::require(further.size() == windows.size() && (wanted.empty() || wanted.size() >= windows.size()),
                "its output_padding and output_shape must fit its input's axes");
  const ConvTransposeOptions options{
      .stride = extents_of(windows, &Window::stride),
      .output_padding = further.size() == 1 ? Extents(further[0]) : Extents(further[0], further[1]),
      .dilation = extents_of(windows, &Window::dilation),
      .groups = call.integer("group", 1)};
  Tensor y = x.ndim() == 3 ? conv_transpose1d(x, weight, options) : conv_transpose2d(x, weight, options);
  for (int axis = 2; Window& window : windows) {
    const std::int64_t whole = y.shape()[axis];
    if (!wanted.empty()) {
      const std::int64_t extent = wanted[wanted.size() + axis - x.ndim()];
      Call::require(extent >= 0, "its output_shape must not be negative");
      share_padding(call, std::max<std::int64_t>(0, whole - extent), window);
      if (extent > whole) y = pad(y, axis, 0, extent - whole);
    } else if (auto_pad_of(call).starts_with("SAME")) {
      const std::int64_t excess = whole - (x.shape()[axis] * window.stride);
      if (excess < 0) Call::refuse("auto_pad with a kernel that is smaller than its stride");
      share_padding(call, excess, window);
    }
    y = slice(y, axis, window.before, std::max<std::int64_t>(0, y.shape()[axis] - window.after));
    ++axis;
  }
  return call.has(2) ? y + along(call[2], 1, y.ndim()) : y;
}

}  // namespace

Tensor convolve(const Call& call, const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  Call::require(x.ndim() >= 3 && weight.ndim() == x.ndim(),
                "its input and its weight must have one rank, of 3 or more");
  if (x.ndim() > 5) Call::refuse("a convolution of over three axes");
  const Windows windows = windows_over(call, x.shape(), sizes_of(weight));
  const std::int64_t groups = call.integer("group", 1);
  return x.ndim() == 5 ? convolve_volumes(x, weight, bias, windows, groups)
                       : convolve_planes(x, weight, bias, windows, groups);
}

OpTable convolution_ops() { return {{"Conv", one<convolution>}, {"ConvTranspose", one<transposed_convolution>}}; }

}  // namespace sinter::onnx
