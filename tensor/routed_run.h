// Running a graph whose device lacks some of its ops: part by part, with the host copying values between them.
#pragma once

#include <vector>

#include "passes/planner.h"
#include "runtime/device_context.h"
#include "sinter/insight.h"
#include "tensor/owned_arguments.h"

namespace sinter {

/// Whether no single plan on the device may compute the graph. The callers of these functions hold no lock.
bool needs_routing(const Graph& graph, DeviceContext& device, bool optional_kernels = true);

/// Makes outputs of a routed graph's held values: computed again, they might go another way, and get other bits.
void store_held_values(Graph& graph);

/// Gives the value of each output, on `home`. It waits at every move, and overwrites no input. The route is found anew
/// each time, since memory pressure changes; the parts' plans are cached. Throws `kUnsupported` if routing is
/// forbidden.
std::vector<Storage> run_routed(DeviceContext& home, const Graph& graph, PlanOptions options,
                                const OwnedArguments& arguments);
/// Makes the plans that `run_routed` would use now.
void prepare_routed(DeviceContext& home, const Graph& graph, PlanOptions options);
/// How it would do it, whether or not it is allowed to. To measure, it runs the parts.
Explanation explain_routed(DeviceContext& home, const Graph& graph, PlanOptions options, ExplainOptions wanted,
                           const OwnedArguments& arguments);

}  // namespace sinter
