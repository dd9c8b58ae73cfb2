// Which elements of its operand a view or a reduction reads, spelled out one by one.
#pragma once

#include <cstdint>
#include <vector>

#include "sinter/graph.h"

namespace sinter {

/// The row-major position in the operand of each element of the view.
std::vector<std::int64_t> positions_of(const View& view);

/// Element `i` of a reduction's result is made of the operand's elements at `starts[i] + offsets[j]`, for every `j`.
struct ReductionRows {
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> offsets;
};

/// The rows of a reduction whose operand has `shape`.
ReductionRows rows_of(const Node& reduction, const Shape& shape);

}  // namespace sinter
