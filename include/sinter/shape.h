// The extents of a tensor.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include "sinter/export.h"
#include "sinter/small_vector.h"

namespace sinter {

/// The most axes that a tensor may have.
inline constexpr int kMaxRank = 32;

/// One extent per axis, outermost first. Elements are numbered in row-major order.
using Shape = SmallVector<std::int64_t, 5>;
/// One signed step per axis, in elements.
using Strides = Shape;

/// The product of the extents; 1 for a shape of no axes.
inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

/// The strides of a dense row-major tensor.
SINTER_API Strides contiguous_strides(const Shape& shape);
/// The shape as "(2, 3)".
SINTER_API std::string to_string(const Shape& shape);
/// Prints `to_string(shape)`.
SINTER_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace sinter
