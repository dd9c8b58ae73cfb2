// Where the service gets its plans: the sealed providers, a planner for each stream, and the device's cache.
#pragma once

#include <memory>

#include "passes/planner.h"
#include "runtime/device_context.h"
#include "runtime/hot_settings.h"

namespace sinter {

/// Seals the registries of providers, kernels and backends. Calls after the first do nothing.
void start_service();

/// Those of an evaluation that this thread starts now.
inline PlanOptions current_options() { return {.fuse = fusion_enabled()}; }

/// All that the planner may read of a graph that has no held node, and of the options.
Bytes plan_key(const Graph& graph, PlanOptions options);
/// The plan for a graph, from a cache or else from the planner. `key` holds all that the planner may
/// read of `graph` and `options`, and it is tuned for `budget`. The caller holds no lock.
std::shared_ptr<const LoadedPlan> plan_for(DeviceContext& device, ByteView key, const Graph& graph, PlanOptions options,
                                           double budget = tuning_budget());
/// `Plan::verdicts` of the plan that a cache has under `key`; empty if none has. The caller holds no lock.
Bytes cached_verdicts(DeviceContext& device, ByteView key);

/// Makes the plan that follows `verdicts` anew, and tells how it came about. It uses no cache. The caller has a
/// `ProviderScope`, and no lock.
Plan plan_again(DeviceContext& device, const Graph& graph, PlanOptions options, ByteView verdicts,
                Explanation& explanation);

}  // namespace sinter
