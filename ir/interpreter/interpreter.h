// The reference interpreter: what each primitive means, written to be plainly right and not to be fast.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sinter/graph.h"
#include "sinter/operation.h"

namespace sinter {

/// The dense bytes of each of the graph's outputs. `inputs` and `scalars` are by slot.
///
/// Every result is rounded to its dtype, as in strict mode. Math functions, sums and products are computed in a wider
/// type first. A take that meets an index out of range throws `kIndexOutOfRange`.
std::vector<Bytes> interpret(const Graph& graph, std::span<const Bytes> inputs, std::span<const std::uint64_t> scalars);

}  // namespace sinter
