// `sort`, `argsort` and `top_k`. The primitive sorts integers, so floats are turned into integers of the same order.
#include <bit>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "ir/interpreter/element.h"
#include "sinter/indexing.h"
#include "tensor/ops/coordinates.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

// For `top_k`, three short sorts beat one that is this long, if runs of this length leave few enough of its elements.
constexpr std::int64_t kLeastNarrowedExtent = 4096;
constexpr std::int64_t kShortestRun = 4;

// Integers in the order of the elements, with -0 equal to 0, and every NaN equal and greatest.
Tensor sort_keys(const Recorder& r, Tensor x) {
  const DType dtype = x.dtype();
  const DType wide = item_size(dtype) == 8 ? i64 : i32;
  if (!is_floating(dtype)) return r.cast(std::move(x), dtype == u32 ? u32 : wide);
  const auto infinity = static_cast<long double>(encode_element(HUGE_VALL, dtype));
  const Tensor bits = r.cast(r.bitcast(std::move(x), bits_type(dtype)), wide);
  const Tensor magnitude = r.apply(Op::kAnd, bits, literal(std::ldexp(1.0L, (8 * item_size(dtype)) - 1) - 1));
  const Tensor number = r.select(r.apply(Op::kLess, bits, literal(0)), r.apply(Op::kNegative, magnitude), magnitude);
  return r.select(r.apply(Op::kLessEqual, magnitude, literal(infinity)), number, literal(infinity + 1));
}

Tensor rising_keys(const Recorder& r, Tensor x, bool descending) {
  Tensor keys = sort_keys(r, std::move(x));
  return descending ? r.apply(Op::kNot, std::move(keys)) : std::move(keys);
}

Tensor sorting_order(const Recorder& r, Tensor x, int axis, bool descending) {
  return r.argsort(rising_keys(r, std::move(x), descending), axis);
}

Shape with_extent(Shape shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

// The first `k` entries of `argsort`. They lie in the `k` runs of neighbours whose least keys come first. So where `k`
// is small, it sorts the runs, and then the elements of those it chose, which it keeps in order for the sake of ties.
Tensor first_in_order(const Recorder& r, Tensor keys, std::int64_t k, int axis) {
  const Shape shape = keys.shape();
  const auto first = [&](Tensor x) { return corner(r, r.argsort(std::move(x), axis), with_extent(shape, axis, k)); };
  const std::int64_t extent = shape[axis];
  if (k == 0 || keys.size() == 0 || extent < kLeastNarrowedExtent || extent / k < kShortestRun * kShortestRun) {
    return first(std::move(keys));
  }
  const auto run = std::int64_t{1} << (std::bit_width(static_cast<std::uint64_t>(extent / k)) / 2);
  const std::int64_t runs = (extent + run - 1) / run;
  if (const DType dtype = keys.dtype(); runs * run > extent) {
    const long double greatest = std::ldexp(1.0L, (8 * item_size(dtype)) - (dtype == u32 ? 0 : 1)) - 1;
    Tensor padding = r.conform(literal(greatest), dtype, with_extent(shape, axis, (runs * run) - extent));
    keys = r.concat({std::move(keys), std::move(padding)}, axis);
  }
  const auto in_runs = [&](std::int64_t count, std::int64_t length) {
    Shape split = with_extent(shape, axis, length);
    split.insert(split.begin() + axis, count);
    return split;
  };
  const Tensor chosen = first(r.reduce(Op::kMin, r.reshape(keys, in_runs(runs, run)), {axis + 1}, false));
  const Tensor starts = r.apply(Op::kMultiply, take_along(r, chosen, r.argsort(chosen, axis), axis), argument(run));
  const Tensor steps = r.iota(line_shape(static_cast<int>(shape.size()) + 1, axis + 1, run));
  const Tensor candidates =
      r.reshape(r.apply(Op::kAdd, r.reshape(starts, in_runs(k, 1)), steps), with_extent(shape, axis, k * run));
  return take_along(r, candidates, first(take_along(r, std::move(keys), candidates, axis)), axis);
}

}  // namespace

Tensor sort(Tensor x, Axis given_axis, Flag descending, Location location) {
  const Call call("sort", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  const Recorder r = call.composition();
  Tensor order = sorting_order(r, x, axis, descending);
  return take_along(r, std::move(x), std::move(order), axis);
}

Tensor argsort(Tensor x, Axis given_axis, Flag descending, Location location) {
  const Call call("argsort", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  return sorting_order(call.composition(), std::move(x), axis, descending);
}

TopK top_k(Tensor x, std::int64_t k, Axis given_axis, Flag largest, Location location) {
  const Call call("top_k", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  const Shape& shape = x.shape();
  if (k < 0 || k > shape[axis]) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("k is %d, and must be from 0 to %d, the extent of axis %d", k, shape[axis], axis));
  }
  const Recorder r = call.composition();
  const Tensor indices = first_in_order(r, rising_keys(r, x, largest), k, axis);
  return {take_along(r, std::move(x), indices, axis), indices};
}

}  // namespace sinter
