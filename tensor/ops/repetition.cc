// `tile`, `repeat` and `roll`. Each is made of views alone, so a kernel reads one element for each that it gives.
#include <utility>

#include "absl/strings/str_format.h"
#include "ir/view.h"
#include "sinter/manipulation.h"
#include "tensor/ops/call.h"

namespace sinter {
namespace {

// What is repeated along an axis.
enum class Unit : std::uint8_t { kWholeAxis, kEachEntry };

// A view with a stride of 0 for each count, and the shape into which its axes then merge.
struct Repetition {
  Repetition(const Call& call, const Shape& from, const Shape& counts, Unit unit) : shape(from) {
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      if (counts[axis] < 0) {
        call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("a count (%d) must not be negative", counts[axis]));
      }
      if (__builtin_mul_overflow(from[axis], counts[axis], &shape[axis])) {
        call.fail(ErrorCode::kInvalidArgument, "the result would have too many elements");
      }
    }
    call.check_shape(shape);
    if (element_count(shape) == 0) {
      view = {shape, contiguous_strides(shape)};
      return;
    }
    const Strides dense = contiguous_strides(from);
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      const std::ptrdiff_t back = unit == Unit::kWholeAxis ? 1 : 0;
      view.shape.push_back(from[axis]);
      view.strides.push_back(dense[axis]);
      view.shape.insert(view.shape.end() - back, counts[axis]);
      view.strides.insert(view.strides.end() - back, 0);
    }
    view = coalesce(view);
    call.check_shape(view.shape);
  }

  [[nodiscard]] Tensor of(const Recorder& r, Tensor x) const { return r.reshape(r.view(std::move(x), view), shape); }

  View view;
  Shape shape;
};

// A count of 1 for every axis but one.
Shape counts_along(std::size_t rank, int axis, std::int64_t count) {
  Shape counts;
  counts.resize(rank, 1);
  counts[axis] = count;
  return counts;
}

// Rolls `x`, seen as having `shape`. A rolled axis is a window on two copies of itself.
Tensor roll_as(const Call& call, Tensor&& x, const Shape& shape, const Shape& shifts, const Shape& axes) {
  Shape starts;
  starts.resize(shape.size(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = call.axis(axes[i], static_cast<int>(shape.size()));
    if (const std::int64_t extent = shape[axis]) starts[axis] = (starts[axis] - shifts[i] % extent + extent) % extent;
  }
  Shape counts;
  for (const std::int64_t start : starts) counts.push_back(start == 0 ? 1 : 2);
  const Repetition doubled(call, shape, counts, Unit::kWholeAxis);
  View window{shape, contiguous_strides(doubled.shape)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) window.offset += starts[axis] * window.strides[axis];

  const Recorder r = call.composition();
  const Shape result = x.shape();
  return r.reshape(r.view(r.view(std::move(x), doubled.view), window), result);
}

// The axes as they were given. One may come twice, and its shifts then add up.
Shape listed(const Axes& axes, int rank) {
  const AxisList all = axis_range(0, rank);
  return axes.is_all() ? Shape(all.begin(), all.end()) : axes.list();
}

}  // namespace

Tensor tile(Tensor x, const Shape& counts, Location location) {
  const Call call("tile", location, {&x});
  Shape shape = x.shape();
  Shape aligned = counts;
  while (shape.size() < aligned.size()) shape.insert(shape.begin(), 1);
  while (aligned.size() < shape.size()) aligned.insert(aligned.begin(), 1);
  const Repetition tiled(call, shape, aligned, Unit::kWholeAxis);
  return tiled.of(call.composition(), std::move(x));
}

Tensor repeat(Tensor x, std::int64_t count, std::optional<Axis> axis, Location location) {
  const Call call("repeat", location, {&x});
  const Shape shape = axis ? x.shape() : Shape{x.size()};
  const Shape counts = counts_along(shape.size(), axis ? call.axis(*axis, x.ndim()) : 0, count);
  const Repetition repeated(call, shape, counts, Unit::kEachEntry);
  return repeated.of(call.composition(), std::move(x));
}

Tensor roll(Tensor x, const Shape& shifts, const Axes& axes, Location location) {
  const Call call("roll", location, {&x});
  const Shape list = listed(axes, x.ndim());
  if (shifts.size() != list.size()) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("there are %d shifts for %d axes", shifts.size(), list.size()));
  }
  const Shape shape = x.shape();
  return roll_as(call, std::move(x), shape, shifts, list);
}

Tensor roll(Tensor x, std::int64_t shift, const Axes& axes, Location location) {
  Shape shifts;
  shifts.resize(listed(axes, x.defined() ? x.ndim() : 0).size(), shift);
  return roll(std::move(x), shifts, axes, location);
}

Tensor roll(Tensor x, std::int64_t shift, Location location) {
  const Call call("roll", location, {&x});
  const Shape flat = {x.size()};
  return roll_as(call, std::move(x), flat, {shift}, {0});
}

}  // namespace sinter
