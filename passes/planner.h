// From a graph to a plan: simplify, choose layouts, select segments, build their operations, and lay out memory.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "fusers/registry.h"
#include "passes/bidder.h"
#include "passes/calls.h"
#include "passes/layout/relayout.h"
#include "passes/selection/selector.h"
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

/// Where tuning overrules the cost model. Nodes are numbered as in the `Outline` that `calls` leads to.
struct Rulings {
  [[nodiscard]] bool empty() const { return calls.empty() && favours.empty() && variants.empty(); }

  /// Whether the calls of a signature take their kernel.
  std::map<Bytes, bool> calls;
  Favours favours;
  /// The variant of a step, by its first output.
  std::map<NodeId, int> variants;
};

/// A graph whose segments have been chosen, and not yet built.
struct Outline {
  /// As the providers see it, with its rounded values marked.
  Graph graph;
  /// From the original's nodes, as in `Relayout`.
  Renaming renaming;
  Renaming makers;
  std::vector<CopyToKeep> copies;
  std::vector<CallChoice> calls;
  Selection selection;
  /// The outputs of all the winners.
  std::vector<NodeId> stored;
  /// Null unless it was asked for. It refers to `graph`.
  std::unique_ptr<BidLog> log;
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
  Plan plan(const Graph& original, PlanOptions options = {}, Explanation* explanation = nullptr,
            const Rulings& rulings = {});
  /// The first half of that. The calls and layouts of `explanation` are filled in, and the outline has a log, unless it
  /// is null.
  std::unique_ptr<Outline> outline(const Graph& original, PlanOptions options, const Rulings& rulings,
                                   Explanation* explanation = nullptr);
  /// The second half. The outline's winners are packed as the plan's steps are.
  Plan complete(const Graph& original, Outline& outline, const Rulings& rulings);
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
