// Merging steps that do not wait for each other, where their fuser can run them as one.
#pragma once

#include <vector>

#include "passes/selection/selector.h"
#include "runtime/plan.h"

namespace sinter {

/// `steps` are those of `winners`, and have no places yet. Both stay in step, and in an order in which they can run.
void pack_steps(const Graph& graph, const CostModel& costs, std::vector<Winner>& winners, std::vector<Step>& steps);

/// Gives a step the slots of its segment's scalars and checks.
void bind_slots(Step& step, const Graph& graph, const Segment& segment);

}  // namespace sinter
