// Running a graph whose device lacks some of its ops: part by part, with the host copying values between them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "passes/planner.h"
#include "runtime/device_context.h"

namespace sinter {

/// What a run of a graph takes, by slot.
struct RoutedArguments {
  std::vector<Storage> inputs;
  std::vector<std::uint64_t> scalars;
  std::vector<IndexCheck> checks;
};

/// Whether no single plan on the device may compute the graph. The callers of these functions hold no lock.
bool needs_routing(const Graph& graph, DeviceContext& device, bool optional_kernels = true);

/// Gives the value of each output, on `home`. It waits at every move, and overwrites no input. The route is found anew
/// each time, since memory pressure changes; the parts' plans are cached. Throws `kUnsupported` if routing is
/// forbidden.
std::vector<Storage> run_routed(DeviceContext& home, const Graph& graph, PlanOptions options,
                                const RoutedArguments& arguments);
/// Makes the plans that `run_routed` would use now.
void prepare_routed(DeviceContext& home, const Graph& graph, PlanOptions options);
/// How it would do it, whether or not it is allowed to. It runs and times the parts if `measured` is not null.
Explanation explain_routed(DeviceContext& home, const Graph& graph, PlanOptions options,
                           const RoutedArguments* measured, bool with_code);

}  // namespace sinter
