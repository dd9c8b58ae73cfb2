// Saying how a graph would run, for `explain` of tensors, compiled functions and saved programs.
#pragma once

#include "passes/planner.h"
#include "runtime/device_context.h"
#include "sinter/insight.h"
#include "tensor/owned_arguments.h"

namespace sinter {

/// `key` is that of the graph's plan, which is tuned first if there is a budget. `arguments` are read only to measure.
/// The caller holds no lock.
Explanation explain_graph(DeviceContext& device, ByteView key, Graph graph, PlanOptions options, ExplainOptions wanted,
                          const OwnedArguments& arguments);
/// The same for a graph that needs no routing.
Explanation explain_plan(DeviceContext& device, ByteView key, Graph graph, PlanOptions options, ExplainOptions wanted,
                         const OwnedArguments& arguments);

}  // namespace sinter
