// From a graph to a plan: simplify, choose layouts, select segments, build their operations, and lay out memory.
#pragma once

#include <span>
#include <vector>

#include "fusers/registry.h"
#include "passes/bidder.h"
#include "runtime/plan.h"
#include "sinter/cost_model.h"
#include "sinter/explanation.h"

namespace sinter {

/// What changes a plan besides the graph, the device and the providers.
struct PlanOptions {
  /// If false only the registered kernels bid, and every op runs as a kernel of its own.
  bool fuse = true;
  /// Whether the kernels that have `Kernel::available` bid.
  bool optional_kernels = true;
};

/// Plans graphs for one stream. It is used from one thread at a time.
class Planner {
 public:
  /// Makes a fuser for each provider that is in `registry` now; throws `kProviderFailed` if one cannot.
  /// The arguments must outlive the planner.
  Planner(const ProviderRegistry& registry, const DeviceProperties& device);

  /// The plan delivers every output, even one that is an input or is listed twice, and each node at most once.
  /// It spares a dead input from which a held value that it does not deliver may have to be computed again.
  /// Throws `kProviderFailed` if a winner cannot build its segment, or `kUnsupported` if the device cannot run it.
  /// Fills in `explanation` unless it is null.
  Plan plan(const Graph& original, PlanOptions options = {}, Explanation* explanation = nullptr);
  /// Makes the same plan, and reports how it came about.
  Explanation explain(const Graph& graph, PlanOptions options = {});

 private:
  std::span<const Bidder> bidders_for(PlanOptions options);

  const KernelRegistry* kernels_;
  CostModel costs_;
  Bidder unfused_;
  /// In the registry's order, and then the one for the registered kernels, which `bidders_for` makes.
  std::vector<Bidder> bidders_;
};

}  // namespace sinter
