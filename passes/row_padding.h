// Storing intermediate values with padded rows, where that saves a matmul from making such a copy.
#pragma once

#include <map>
#include <set>
#include <span>

#include "passes/retention.h"
#include "passes/selection/selector.h"
#include "runtime/plan.h"
#include "sinter/device.h"

namespace sinter {

/// Returns the values that it has padded, and gives their steps other operations. Only those values qualify that no
/// caller sees, and whose every step is just what `generate_variant` makes of its segment. `variants` has the variant
/// of a step, by its first output.
std::set<NodeId> pad_stored_rows(const Graph& graph, std::span<const Winner> winners, const Retention& retention,
                                 const std::map<NodeId, int>& variants, const DeviceProperties& device,
                                 std::span<Step> steps);

}  // namespace sinter
