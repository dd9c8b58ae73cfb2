// Reading a tensor at coordinates along one axis, as gathers, scatters and sorts all do.
#pragma once

#include <cstdint>

#include "tensor/ops/recorder.h"

namespace sinter {

/// The part of `x` that has this shape and starts at its first element.
Tensor corner(const Recorder& r, Tensor x, const Shape& shape);

Tensor flatten(const Recorder& r, Tensor x);

/// A shape of this rank whose extents are 1, but along `axis`.
Shape line_shape(int rank, int axis, std::int64_t extent);

/// The i64 coordinates that `indices` name along an axis of `shape`. Taking them from the list of all checks them.
Tensor coordinates_of(const Recorder& r, Tensor indices, const Shape& shape, int axis);

/// For each element of `coordinates`, the row-major position in `shape` that is like its own but along the axis.
Tensor positions_of(const Recorder& r, Tensor coordinates, const Shape& shape, int axis);

/// A gather whose coordinates are known to be in range.
Tensor take_along(const Recorder& r, Tensor x, Tensor coordinates, int axis);

}  // namespace sinter
