// Tuning plans on an open device: one at a time, and with what its other plans have found.
#pragma once

#include <functional>
#include <memory>

#include "passes/planner.h"
#include "passes/tuning/trial.h"
#include "runtime/device_context.h"

namespace sinter {

/// As `Planner::plan`, and tuned for up to `budget` seconds. `earlier` is `Plan::verdicts` of another plan for the
/// graph, or nothing. With no budget they are followed as they are.
Plan plan_within(double budget, ByteView earlier, DeviceContext& device, Planner& planner, const Graph& graph,
                 PlanOptions options, Explanation* explanation = nullptr);

/// Replaces `make_stopwatch` for a device, and forgets the verdicts that its plans share.
void set_stopwatch(DeviceContext& device, std::function<std::unique_ptr<Stopwatch>(DeviceContext&)> make);

}  // namespace sinter
