#include "ir/interpreter/positions.h"

#include <utility>

namespace sinter {

std::vector<std::int64_t> positions_of(const View& view) {
  std::vector<std::int64_t> positions = {view.offset};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    std::vector<std::int64_t> longer;
    longer.reserve(positions.size() * view.shape[axis]);
    for (const std::int64_t position : positions) {
      for (std::int64_t i = 0; i < view.shape[axis]; ++i) longer.push_back(position + i * view.strides[axis]);
    }
    positions = std::move(longer);
  }
  return positions;
}

ReductionRows rows_of(const Node& reduction, const Shape& shape) {
  const Strides strides = contiguous_strides(shape);
  View kept;
  View reduced;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    View& part = reduction.reduces(static_cast<int>(axis)) ? reduced : kept;
    part.shape.push_back(shape[axis]);
    part.strides.push_back(strides[axis]);
  }
  return {positions_of(kept), positions_of(reduced)};
}

}  // namespace sinter
