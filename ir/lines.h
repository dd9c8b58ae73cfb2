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
};

/// The lines of a node's result along its axis.
inline Lines lines_of(const Node& node) {
  const std::int64_t length = node.shape[node.axis()];
  const std::int64_t inner = contiguous_strides(node.shape)[node.axis()];
  return {node.elements() / (length * inner), length, inner};
}

}  // namespace sinter
