// Resizing, as PyTorch's `interpolate` does it without antialiasing. The result may be smaller than the input too.
// An input is (N, C, L) or (N, C, H, W), and N may be left out.
#pragma once

#include "sinter/operand.h"
#include "sinter/per_axis.h"
#include "sinter/tensor.h"

namespace sinter {

/// The size of a result, as in `{.size = {7, 9}}` or `{.scale_factor = 2}`. Exactly one of the two is given.
struct UpsampleSize {
  /// The result's spatial extents.
  OptionalExtents size = {};
  /// The result has `floor(extent * scale_factor)` elements, `1 / scale_factor` of the input's apart.
  OptionalPerAxis<double> scale_factor = {};
};

/// Element `i` is element `floor(i / scale)` of the input, where `scale` is the factor or else the ratio of the sizes.
SINTER_API Tensor upsample_nearest1d(Tensor x, const UpsampleSize& to, Location location = Location::current());
/// The same over two axes.
SINTER_API Tensor upsample_nearest2d(Tensor x, const UpsampleSize& to, Location location = Location::current());

/// Interpolates between the four nearest pixels. With `align_corners` the centres of the corner pixels stay in place,
/// and without it their outer edges do. It computes f16 and bf16 in f32 and rounds once; of integers it gives f32.
SINTER_API Tensor upsample_bilinear2d(Tensor x, const UpsampleSize& to, Flag align_corners = false,
                                      Location location = Location::current());

}  // namespace sinter
