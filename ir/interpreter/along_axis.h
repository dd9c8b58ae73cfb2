// The ops along an axis, on the bits of elements in row-major order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sinter/graph.h"

namespace sinter {

/// The result of a scan, an argsort or a scatter. `values` has the elements of each node before it.
std::vector<std::uint64_t> interpret_along_axis(const Graph& graph, const Node& node,
                                                std::span<const std::vector<std::uint64_t>> values);

/// The coordinate that an i64 index names on an axis. Throws `kIndexOutOfRange`, naming the op, if there is none.
std::int64_t coordinate_of(std::uint64_t index_bits, std::int64_t extent, Op op);

}  // namespace sinter
