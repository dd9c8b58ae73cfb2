// The primitives of a convolution, for arguments that have been checked. It is a matmul of the input's windows with the
// weight. The windows are a view, which the matmul's kernel reads through, so they are never stored.
#pragma once

#include <cstdint>

#include "tensor/ops/window.h"

namespace sinter {

enum class Direction : std::uint8_t { kForward, kTransposed };

/// A convolution whose arguments have been checked. A transposed one is a plain one over a spaced-out input.
struct Convolution {
  [[nodiscard]] int rank() const { return static_cast<int>(slides.size()); }
  /// `leading`, followed by one field of each slide.
  [[nodiscard]] Shape with(Shape leading, std::int64_t Slide::* field) const {
    for (const Slide& slide : slides) leading.push_back(slide.*field);
    return leading;
  }
  [[nodiscard]] Shape result_shape() const { return with({batch, groups * outputs}, &Slide::count); }

  std::int64_t batch = 1;
  std::int64_t groups = 1;
  /// The channels of one group.
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  Slides slides;
};

/// `x` has a batch axis, and the dtype of `weight`. `bias` may be undefined.
Tensor record_convolution(const Recorder& r, const Convolution& c, Direction direction, Tensor x, Tensor weight,
                          Tensor bias);

}  // namespace sinter
