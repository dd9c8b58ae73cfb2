// Ops that rearrange elements. They become index arithmetic in the kernels that use their results.
// A negative axis counts from the end.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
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
SINTER_API Tensor slice(Tensor x, Axis axis, std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
                        std::int64_t step = 1, Location location = Location::current());
/// Inserts an axis of extent 1, which is axis `axis` of the result.
SINTER_API Tensor expand_dims(Tensor x, Axis axis = 0, Location location = Location::current());
/// Removes `axes`, each of which must have extent 1. By default it removes all that have.
SINTER_API Tensor squeeze(Tensor x, const Axes& axes = Axes::all(), Location location = Location::current());
/// Any view: the element at `coordinates` is that of `x` whose row-major position is `offset + coordinates · strides`.
/// Strides may be negative or 0, and may overlap. Throws unless every position is inside `x`.
SINTER_API Tensor as_strided(Tensor x, const Shape& shape, const Strides& strides, std::int64_t offset = 0,
                             Location location = Location::current());
/// `x` with the elements of that view replaced by `values`, a number or a tensor that broadcasts to `shape`. The view
/// must not name an element twice: each stride must step past all that the smaller ones reach.
SINTER_API Tensor as_strided_scatter(Tensor x, Operand values, const Shape& shape, const Strides& strides,
                                     std::int64_t offset = 0, Location location = Location::current());

/// Pieces of `size` along `axis`. The last may be shorter.
SINTER_API std::vector<Tensor> split(Tensor x, std::int64_t size, Axis axis = 0,
                                     Location location = Location::current());
/// Pieces of these sizes, which add up to the extent of `axis`.
SINTER_API std::vector<Tensor> split(Tensor x, const Shape& sizes, Axis axis = 0,
                                     Location location = Location::current());
/// The same, so that `{3}` is a list of one size.
inline std::vector<Tensor> split(Tensor x, std::initializer_list<std::int64_t> sizes, Axis axis = 0,
                                 Location location = Location::current()) {
  return split(std::move(x), Shape(sizes), axis, location);
}
/// `split` by the least size that gives no more than `chunks` pieces. As in PyTorch, there may be fewer.
SINTER_API std::vector<Tensor> chunk(Tensor x, std::int64_t chunks, Axis axis = 0,
                                     Location location = Location::current());
/// Each entry of `axis`, without that axis.
SINTER_API std::vector<Tensor> unstack(Tensor x, Axis axis = 0, Location location = Location::current());

/// Repeats the whole of each axis, so that `a b` becomes `a b a b`. The counts are aligned with the last axes, and any
/// that are left over make new leading axes.
SINTER_API Tensor tile(Tensor x, const Shape& counts, Location location = Location::current());
/// Repeats each entry of `axis`, so that `a b` becomes `a a b b`. Without an axis, `x` is flattened first.
SINTER_API Tensor repeat(Tensor x, std::int64_t count, std::optional<Axis> axis = {},
                         Location location = Location::current());
/// Moves the entries of each of `axes` forward by its shift. Those that pass one end come back at the other.
SINTER_API Tensor roll(Tensor x, const Shape& shifts, const Axes& axes, Location location = Location::current());
/// The same with one shift for all of `axes`.
SINTER_API Tensor roll(Tensor x, std::int64_t shift, const Axes& axes, Location location = Location::current());
/// The same along the row-major order of all the elements.
SINTER_API Tensor roll(Tensor x, std::int64_t shift, Location location = Location::current());

/// Joins tensors of one shape along a new axis, which is axis `axis` of the result. Their dtypes are promoted.
SINTER_API Tensor stack(std::vector<Tensor> tensors, Axis axis = 0, Location location = Location::current());
/// Joins tensors whose shapes differ only along `axis`. Their dtypes are promoted.
SINTER_API Tensor concat(std::vector<Tensor> tensors, Axis axis = 0, Location location = Location::current());
/// Adds `before` and `after` copies of `value` at the two ends of an axis.
SINTER_API Tensor pad(Tensor x, Axis axis, std::int64_t before, std::int64_t after, Number value = 0,
                      Location location = Location::current());
/// The entries of `axis` at the integer `indices`, whose axes take its place. `axis` may be left out if `x` has only
/// one. A negative index counts from the end; one out of range makes reading the result throw `kIndexOutOfRange`.
SINTER_API Tensor take(Tensor x, Tensor indices, std::optional<Axis> axis = {},
                       Location location = Location::current());
/// `take` with PyTorch's arguments: `indices` has at most one axis, and the result has the rank of `x`.
SINTER_API Tensor index_select(Tensor x, Axis axis, Tensor indices, Location location = Location::current());

}  // namespace sinter
