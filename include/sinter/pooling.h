// Pooling, with PyTorch's names and conventions. An input is (N, C, L) or (N, C, H, W), and N may be left out.
// The averages compute f16 and bf16 in f32 and round once; of integers they give f32.
#pragma once

#include <utility>

#include "sinter/per_axis.h"
#include "sinter/tensor.h"

namespace sinter {

/// The settings of max pooling, as in `max_pool2d(x, 3, {.stride = 2, .padding = 1})`.
struct MaxPoolOptions {
  /// The step from one window to the next; by default, the kernel size.
  OptionalExtents stride = {};
  /// How far windows reach beyond each end of the input: at most half the kernel size.
  Extents padding = 0;
  /// The step between the elements of a window.
  Extents dilation = 1;
  /// Keeps a last window that runs off the padding, unless it would start beyond the input.
  bool ceil_mode = false;
};

/// The settings of average pooling. The first three are as in `MaxPoolOptions`.
struct AvgPoolOptions {
  OptionalExtents stride = {};
  Extents padding = 0;
  bool ceil_mode = false;
  /// Whether the padding counts as zeros in an average, or is left out of it.
  bool count_include_pad = true;
};

/// The greatest element of each window, or NaN if it has one.
SINTER_API Tensor max_pool1d(Tensor x, Extents kernel_size, const MaxPoolOptions& options = {},
                             Location location = Location::current());
/// The same over two axes.
SINTER_API Tensor max_pool2d(Tensor x, Extents kernel_size, const MaxPoolOptions& options = {},
                             Location location = Location::current());

/// The mean of each window.
SINTER_API Tensor avg_pool1d(Tensor x, Extents kernel_size, const AvgPoolOptions& options = {},
                             Location location = Location::current());
/// The same over two axes.
SINTER_API Tensor avg_pool2d(Tensor x, Extents kernel_size, const AvgPoolOptions& options = {},
                             Location location = Location::current());

// The same calls with only a stride, as in `max_pool2d(x, 3, 2)`. A bare `{2, 1}` could be either a stride or the
// options, and so does not compile: write `{.stride = {2, 1}}`.

/// `max_pool1d` with this stride.
inline Tensor max_pool1d(Tensor x, Extents kernel_size, Extents stride, Location location = Location::current()) {
  return max_pool1d(std::move(x), kernel_size, {.stride = stride}, location);
}
/// `max_pool2d` with this stride.
inline Tensor max_pool2d(Tensor x, Extents kernel_size, Extents stride, Location location = Location::current()) {
  return max_pool2d(std::move(x), kernel_size, {.stride = stride}, location);
}
/// `avg_pool1d` with this stride.
inline Tensor avg_pool1d(Tensor x, Extents kernel_size, Extents stride, Location location = Location::current()) {
  return avg_pool1d(std::move(x), kernel_size, {.stride = stride}, location);
}
/// `avg_pool2d` with this stride.
inline Tensor avg_pool2d(Tensor x, Extents kernel_size, Extents stride, Location location = Location::current()) {
  return avg_pool2d(std::move(x), kernel_size, {.stride = stride}, location);
}

/// Element `i` is the mean of the input from `floor(i * L / output_size)` up to `ceil((i + 1) * L / output_size)`.
SINTER_API Tensor adaptive_avg_pool1d(Tensor x, Extents output_size, Location location = Location::current());
/// The same over two axes.
SINTER_API Tensor adaptive_avg_pool2d(Tensor x, Extents output_size, Location location = Location::current());

}  // namespace sinter
