// The way back through a view: putting values at the places from which it would read them.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/ops/recorder.h"

namespace sinter {

/// The same elements with positive strides that fall from each axis to the next, and the view of dense values of the
/// given shape that lists them in that order.
std::pair<View, View> ascending(const View& view);

/// Whether each stride of an ascending view steps past all that the smaller ones reach.
bool is_nested(const View& view);

/// The inverse of an ascending, nested view: `elements` in a row, which are those of `x` at the view's places and zeros
/// elsewhere.
Tensor spread(const Recorder& r, Tensor x, const View& places, std::int64_t elements);

}  // namespace sinter
