// A row-major array seen as the lines that run along one of its axes.
#pragma once

#include <cstdint>

#include "sinter/graph.h"

namespace sinter {

/// An array of shape (outer, length, inner), whose lines run along the middle axis.
struct Lines {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;

  [[nodiscard]] std::int64_t count() const { return outer * inner; }
  [[nodiscard]] std::int64_t elements() const { return count() * length; }
  /// The row-major position of an element of a line.
  [[nodiscard]] std::int64_t at(std::int64_t line, std::int64_t coordinate) const {
    return (((line / inner * length) + coordinate) * inner) + (line % inner);
  }
};

inline Lines lines_of(const Shape& shape, int axis) {
  return {element_count({shape.begin(), shape.begin() + axis}), shape[axis],
          element_count({shape.begin() + axis + 1, shape.end()})};
}

/// The lines of a node's result along its axis.
inline Lines lines_of(const Node& node) { return lines_of(node.shape, node.axis()); }

}  // namespace sinter
