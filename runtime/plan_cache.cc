#include "runtime/plan_cache.h"

#include <algorithm>
#include <iterator>

#include "ir/archive.h"
#include "runtime/counters.h"
#include "runtime/disk_store.h"
#include "sinter/settings.h"

namespace sinter {
namespace {

Bytes encode_build_and_device(const DeviceProperties& device) {
  // Naming every member makes it a compile error to add one and leave it out of the key.
  const auto& [name, target, is_software, compute_units, max_workgroup_size, max_shared_bytes, max_argument_bytes,
               bytes_per_second, flops_per_second, matrix_flops_per_second, launch_seconds, transfer_bytes_per_second,
               backend, runs_generated_kernels] = device;
  return encode(build_id(), name, target, is_software, compute_units, max_workgroup_size, max_shared_bytes,
                max_argument_bytes, bytes_per_second, flops_per_second, matrix_flops_per_second, launch_seconds,
                transfer_bytes_per_second, backend, runs_generated_kernels);
}

}  // namespace

PlanCache::PlanCache(const DeviceProperties& device, KernelCache& kernels)
    : build_and_device_(encode_build_and_device(device)), kernels_(&kernels) {}

std::shared_ptr<const LoadedPlan> PlanCache::add(ByteView key, const Graph& graph, const ProviderSet& providers,
                                                 const std::function<Plan()>& make_plan) {
  const Bytes disk_key = encode(build_and_device_, providers.identity, key);
  std::shared_ptr<const LoadedPlan> plan;
  if (const std::optional<Bytes> saved = DiskStore::load(EntryKind::kPlan, disk_key)) {
    try {
      Bytes assumptions;
      Bytes steps;
      ArchiveReader read(*saved);
      read(assumptions, steps);
      if (providers.hold(assumptions)) {
        plan = load(restore_plan(steps, providers.resolver), graph);
        ++counters.plans_restored;
      }
    } catch (...) {  // NOLINT(bugprone-empty-catch): a miss. A fault that is not the entry's shows again below.
    }
  }
  if (plan == nullptr) {
    plan = load(make_plan(), graph);
    ++counters.plans_built;
    try {
      DiskStore::global().save(EntryKind::kPlan, disk_key, encode(providers.assumptions(), save_plan(plan->plan)));
    } catch (...) {  // NOLINT(bugprone-empty-catch): an operation that cannot be saved can still run.
    }
  }
  return plans_.insert(key, std::move(plan), limits().cached_plans);
}

std::shared_ptr<const LoadedPlan> PlanCache::load(Plan plan, const Graph& graph) const {
  check_plan(plan, graph);
  return with_kernels(std::move(plan), graph, [this](std::span<const Bytes> wanted) { return kernels_->get(wanted); });
}

std::shared_ptr<const LoadedPlan> with_kernels(Plan plan, const Graph& graph,
                                               const std::function<Kernels(std::span<const Bytes>)>& find) {
  auto loaded = std::make_shared<LoadedPlan>();
  std::vector<Bytes> descriptions;
  for (const Step& step : plan.steps) {
    std::vector<Bytes> own = step.operation->kernels();
    loaded->kernels.emplace_back(own.size());
    std::ranges::move(own, std::back_inserter(descriptions));
  }
  const Kernels kernels = find(descriptions);
  auto next = kernels.begin();
  for (auto& step_kernels : loaded->kernels) {
    for (auto& kernel : step_kernels) kernel = *next++;
  }
  loaded->operands.reserve(graph.size());
  for (const Node& node : graph.nodes) loaded->operands.push_back(node.operands);
  loaded->plan = std::move(plan);
  return loaded;
}

}  // namespace sinter
