// The windows of a convolution or a pooling, along each spatial axis.
#pragma once

#include <vector>

#include "onnx/ops/call.h"

namespace sinter::onnx {

struct Window {
  /// From its first element to its last, both included.
  [[nodiscard]] std::int64_t reach() const { return ((size - 1) * dilation) + 1; }

  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
};
using Windows = std::vector<Window>;

/// By the node's strides, dilations and pads, for windows of these sizes.
Windows stated_windows(const Call& call, const Integers& sizes);
/// The same, with the pads that `auto_pad` gives an input of this shape.
Windows windows_over(const Call& call, const Shape& input, const Integers& sizes);
/// Shares `total` between the two pads, as `auto_pad` says. What is odd goes after for "SAME_UPPER".
void share_padding(const Call& call, std::int64_t total, Window& window);
std::string_view auto_pad_of(const Call& call);

bool is_symmetric(const Windows& windows);
/// One member of each of one or two windows.
Extents extents_of(const Windows& windows, std::int64_t Window::* member);

/// The convolution of `call`'s attributes, with operands that may be other than its inputs.
Tensor convolve(const Call& call, const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias);

/// The stride of a view's axis that takes `count` elements, `step` apart. A step that is never taken may be vast.
inline std::int64_t stride_of(std::int64_t count, std::int64_t stride, std::int64_t step) {
  return count > 1 ? stride * step : stride;
}

}  // namespace sinter::onnx
