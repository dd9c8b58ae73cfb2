// Convolutions, with PyTorch's names and conventions. An input is (N, C, L) or (N, C, H, W), and N may be left out.
// The input, the weight and the bias are promoted to one dtype; f16 and bf16 accumulate in f32.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "sinter/per_axis.h"
#include "sinter/tensor.h"

namespace sinter {

/// The settings of a convolution, as in `conv2d(x, weight, bias, {.stride = 2, .padding = {1, 0}})`.
struct ConvOptions {
  /// The step from one window to the next.
  Extents stride = 1;
  /// The zeros at each end of the input.
  Extents padding = 0;
  /// The step between the elements of a window.
  Extents dilation = 1;
  /// The input and output channels are each cut into this many runs, and each run sees only its counterpart.
  std::int64_t groups = 1;
};

/// The settings of a transposed convolution. All but one are those of the convolution that it transposes.
struct ConvTransposeOptions {
  Extents stride = 1;
  Extents padding = 0;
  /// Further elements at the far end of the result. It must be less than the stride or the dilation.
  Extents output_padding = 0;
  Extents dilation = 1;
  std::int64_t groups = 1;
};

/// The cross-correlation of `x` with `weight` of shape (O, C / groups, K), plus `bias` of shape (O).
/// The result has the length `(L + 2 * padding - dilation * (K - 1) - 1) / stride + 1`.
SINTER_API Tensor conv1d(Tensor x, Tensor weight, std::optional<Tensor> bias = {}, const ConvOptions& options = {},
                         Location location = Location::current());
/// The same over two axes, for `weight` of shape (O, C / groups, KH, KW).
SINTER_API Tensor conv2d(Tensor x, Tensor weight, std::optional<Tensor> bias = {}, const ConvOptions& options = {},
                         Location location = Location::current());

/// The transpose of `conv1d` as a linear map, for `weight` of shape (C, O / groups, K), plus `bias` of shape (O).
/// The result has the length `(L - 1) * stride - 2 * padding + dilation * (K - 1) + output_padding + 1`.
SINTER_API Tensor conv_transpose1d(Tensor x, Tensor weight, std::optional<Tensor> bias = {},
                                   const ConvTransposeOptions& options = {}, Location location = Location::current());
/// The same over two axes, for `weight` of shape (C, O / groups, KH, KW).
SINTER_API Tensor conv_transpose2d(Tensor x, Tensor weight, std::optional<Tensor> bias = {},
                                   const ConvTransposeOptions& options = {}, Location location = Location::current());

// The same calls without a bias, as in `conv2d(x, weight, {.stride = 2})`. They are templates so that `{}` still means
// a bias that is left out.

/// `conv1d` without a bias.
template <typename = void>
Tensor conv1d(Tensor x, Tensor weight, const ConvOptions& options, Location location = Location::current()) {
  return conv1d(std::move(x), std::move(weight), std::nullopt, options, location);
}
/// `conv2d` without a bias.
template <typename = void>
Tensor conv2d(Tensor x, Tensor weight, const ConvOptions& options, Location location = Location::current()) {
  return conv2d(std::move(x), std::move(weight), std::nullopt, options, location);
}
/// `conv_transpose1d` without a bias.
template <typename = void>
Tensor conv_transpose1d(Tensor x, Tensor weight, const ConvTransposeOptions& options,
                        Location location = Location::current()) {
  return conv_transpose1d(std::move(x), std::move(weight), std::nullopt, options, location);
}
/// `conv_transpose2d` without a bias.
template <typename = void>
Tensor conv_transpose2d(Tensor x, Tensor weight, const ConvTransposeOptions& options,
                        Location location = Location::current()) {
  return conv_transpose2d(std::move(x), std::move(weight), std::nullopt, options, location);
}

}  // namespace sinter
