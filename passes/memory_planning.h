// Giving every stored value a place.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "passes/retention.h"
#include "passes/selection/selector.h"
#include "runtime/plan.h"
#include "sinter/device.h"

namespace sinter {

/// Makes a plan of `steps`, which run the segments of `winners` and have no places yet. The `padded` values are
/// those of `pad_stored_rows`.
///
/// Delivered and kept values get result buffers, and the others share the arena with the steps' scratch, by lifetime.
/// An output takes over the buffer of an input that dies at its step, where the sizes match and the operation allows
/// it. A dead input that is written is always the `reused_input` of a result, even of one that is not delivered.
///
/// Values that would take the arena near the device's `max_allocation_bytes` get results that are not delivered, and
/// those of one size take turns in them.
Plan plan_memory(const Graph& graph, std::span<const Winner> winners, std::vector<Step> steps,
                 const Retention& retention, const std::set<NodeId>& padded, const DeviceProperties& device);

}  // namespace sinter
