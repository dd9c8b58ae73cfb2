// Ops that rearrange elements. They become index arithmetic in the kernels that use their results.
// A negative axis counts from the end.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sinter/operand.h"
#include "sinter/tensor.h"

namespace sinter {

/// The same elements, in row-major order, in another shape. One extent may be -1, for whatever is left.
SINTER_API Tensor reshape(Tensor x, const Shape& shape, Location location = Location::current());
/// Axis `i` of the result is axis `axes[i]` of `x`.
SINTER_API Tensor permute_dims(Tensor x, const Axes& axes, Location location = Location::current());
/// Swaps the last two axes.
SINTER_API Tensor matrix_transpose(Tensor x, Location location = Location::current());
/// Moves the `source` axes to `destination`. The others keep their order.
SINTER_API Tensor moveaxis(Tensor x, const Axes& source, const Axes& destination,
                           Location location = Location::current());
/// Repeats `x` along its axes of extent 1, and along new leading axes.
SINTER_API Tensor broadcast_to(Tensor x, const Shape& shape, Location location = Location::current());
/// Reverses the order of the elements along `axes`.
SINTER_API Tensor flip(Tensor x, const Axes& axes = Axes::all(), Location location = Location::current());
/// Python's `start:stop:step` along one axis: negative bounds count from the end, bounds are clamped, and `{}` leaves
/// one out.
SINTER_API Tensor slice(Tensor x, int axis, std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
                        std::int64_t step = 1, Location location = Location::current());
/// Inserts an axis of extent 1, which is axis `axis` of the result.
SINTER_API Tensor expand_dims(Tensor x, int axis = 0, Location location = Location::current());
/// Removes `axes`, each of which must have extent 1. By default it removes all that have.
SINTER_API Tensor squeeze(Tensor x, const Axes& axes = Axes::all(), Location location = Location::current());

/// Joins tensors whose shapes differ only along `axis`. Their dtypes are promoted.
SINTER_API Tensor concat(std::vector<Tensor> tensors, int axis = 0, Location location = Location::current());
/// Adds `before` and `after` copies of `value` at the two ends of an axis.
SINTER_API Tensor pad(Tensor x, int axis, std::int64_t before, std::int64_t after, Number value = 0,
                      Location location = Location::current());
/// The entries of `axis` at the integer `indices`, whose axes take its place. `axis` may be left out if `x` has only
/// one. A negative index counts from the end; one out of range makes reading the result throw `kIndexOutOfRange`.
SINTER_API Tensor take(Tensor x, Tensor indices, std::optional<int> axis = {}, Location location = Location::current());

}  // namespace sinter
