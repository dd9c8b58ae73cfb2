// From a graph's key to a plan that is ready to run: from memory, else from disk, else from the planner.
#pragma once

#include <functional>
#include <memory>

#include "runtime/kernel_cache.h"
#include "runtime/loaded_plan.h"
#include "runtime/lru_cache.h"
#include "runtime/plan_file.h"

namespace sinter {

/// The providers, as the runtime knows them. They do not change while the process runs.
struct ProviderSet {
  /// Their names and revisions, in order, in any canonical encoding.
  Bytes identity;
  Resolver resolver;
  /// What the plans made so far assume of the machine besides, and whether that is true of it now.
  std::function<Bytes()> assumptions;
  std::function<bool(ByteView assumptions)> hold;
};

/// Makes a plan that has been checked ready to run. `find` gives the kernel for each of some descriptions.
std::shared_ptr<const LoadedPlan> with_kernels(Plan plan, const Graph& graph,
                                               const std::function<Kernels(std::span<const Bytes>)>& find);

/// The plans of one device. It may be used from any thread.
class PlanCache {
 public:
  /// The arguments must outlive the cache.
  PlanCache(const DeviceProperties& device, KernelCache& kernels);

  /// The plan that is in memory under `key`, or null if there is none that is tuned for `budget`. A key holds all that
  /// the planner reads of a graph and its options.
  std::shared_ptr<const LoadedPlan> find(ByteView key, double budget) {
    std::shared_ptr<const LoadedPlan> plan = plans_.find(key);
    if (plan != nullptr && plan->plan.tuned_for < budget) plan = nullptr;
    return plan;
  }
  /// `Plan::verdicts` of the plan that is in memory or on disk under `key`; empty if there is none.
  Bytes verdicts(ByteView key, const ProviderSet& providers);
  /// Restores the plan from disk, or else calls `make_plan` and saves what it gives. Loads its kernels, and keeps it.
  /// It takes the place of one that is not tuned for `budget`.
  std::shared_ptr<const LoadedPlan> add(ByteView key, const Graph& graph, const ProviderSet& providers, double budget,
                                        const std::function<Plan()>& make_plan);
  /// Loads a plan's kernels, and does not keep it.
  [[nodiscard]] std::shared_ptr<const LoadedPlan> load(Plan plan, const Graph& graph) const;

 private:
  /// The part of a key on disk that is the same for every graph.
  Bytes build_and_device_;
  KernelCache* kernels_;
  LruCache<const LoadedPlan> plans_;
};

}  // namespace sinter
