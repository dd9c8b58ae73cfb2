// Arithmetic on shapes and lists of axes, for arguments that have been checked.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "sinter/shape.h"

namespace sinter {

/// Distinct axes, counted from the start. Eight covers any usual rank without an allocation.
using AxisList = SmallVector<int, 8>;

/// The axes from `first` up to `last`.
inline AxisList axis_range(int first, int last) {
  AxisList axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

/// The lists, one after another.
inline AxisList joined(std::initializer_list<AxisList> lists) {
  AxisList all;
  for (const AxisList& list : lists) {
    for (const int axis : list) all.push_back(axis);
  }
  return all;
}

/// The order that takes the first of `rank` axes to place `axis`, and the one that takes it back.
inline AxisList inward(int rank, int axis) {
  return joined({axis_range(1, axis + 1), {0}, axis_range(axis + 1, rank)});
}
inline AxisList outward(int rank, int axis) {
  return joined({{axis}, axis_range(0, axis), axis_range(axis + 1, rank)});
}

inline bool has_axis(const AxisList& axes, int axis) { return std::find(axes.begin(), axes.end(), axis) != axes.end(); }

/// The product of the extents of `axes`.
inline std::int64_t count_along(const Shape& shape, const AxisList& axes) {
  std::int64_t count = 1;
  for (const int axis : axes) count *= shape[axis];
  return count;
}

/// The shape without `axes`, or with `keepdims`, with their extents set to 1.
inline Shape reduced_shape(const Shape& shape, const AxisList& axes, bool keepdims) {
  Shape result;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool reduced = has_axis(axes, static_cast<int>(axis));
    if (!reduced || keepdims) result.push_back(reduced ? 1 : shape[axis]);
  }
  return result;
}

/// Whether `from` can be stretched to `to`, their last axes being aligned.
inline bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.begin(), from.end(), to.end() - from.size(),
                    [](std::int64_t extent, std::int64_t wanted) { return extent == wanted || extent == 1; });
}

/// The shape to which both broadcast, if there is one.
inline Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  std::int64_t* aligned = result.end() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    if (aligned[axis] == 1) aligned[axis] = shorter[axis];
  }
  return result;
}

}  // namespace sinter
