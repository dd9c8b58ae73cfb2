// Dequantizing on the host, by evaluating a format's description.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sinter/graph.h"

namespace sinter {

/// The result of a dequantize. `values` has the elements of each node before it.
std::vector<std::uint64_t> interpret_dequantize(const Graph& graph, const Node& node,
                                                std::span<const std::vector<std::uint64_t>> values);

}  // namespace sinter
