#include "runtime/plan_cache.h"

#include <algorithm>
#include <iterator>

#include "ir/archive.h"
#include "runtime/counters.h"
#include "runtime/disk_store.h"
#include "runtime/plan_check.h"
#include "runtime/provider_scope.h"
#include "sinter/settings.h"

namespace sinter {
namespace {

Bytes encode_build_and_device(const DeviceProperties& device) {
  // Naming every member makes it a compile error to add one and leave it out of the key.
  const auto& [name, target, is_software, compute_units, max_workgroup_size, max_shared_bytes, max_argument_bytes,
               bytes_per_second, flops_per_second, matrix_flops_per_second, launch_seconds, transfer_bytes_per_second,
               max_allocation_bytes, backend, runs_generated_kernels] = device;
  return encode(build_id(), name, target, is_software, compute_units, max_workgroup_size, max_shared_bytes,
                max_argument_bytes, bytes_per_second, flops_per_second, matrix_flops_per_second, launch_seconds,
                transfer_bytes_per_second, max_allocation_bytes, backend, runs_generated_kernels);
}

/// A plan on disk.
struct Entry {
  Bytes assumptions;
  Bytes plan;
  double tuned_for = 0;
  Bytes verdicts;
};

auto fields(Record<Entry> auto& e) { return std::tie(e.assumptions, e.plan, e.tuned_for, e.verdicts); }

std::optional<Entry> read_entry(ByteView disk_key, const ProviderSet& providers) {
  const std::optional<Bytes> saved = DiskStore::load(EntryKind::kPlan, disk_key);
  if (!saved) return std::nullopt;
  try {
    auto entry = decode<Entry>(*saved);
    return providers.hold(entry.assumptions) ? std::optional(std::move(entry)) : std::nullopt;
  } catch (...) {
    return std::nullopt;
  }
}

}  // namespace

PlanCache::PlanCache(const DeviceProperties& device, KernelCache& kernels)
    : build_and_device_(encode_build_and_device(device)), kernels_(&kernels) {}

Bytes PlanCache::verdicts(ByteView key, const ProviderSet& providers) {
  if (const std::shared_ptr<const LoadedPlan> plan = plans_.find(key)) return plan->plan.verdicts;
  std::optional<Entry> entry = read_entry(encode(build_and_device_, providers.identity, key), providers);
  return entry ? std::move(entry->verdicts) : Bytes();
}

std::shared_ptr<const LoadedPlan> PlanCache::add(ByteView key, const Graph& graph, const ProviderSet& providers,
                                                 double budget, const std::function<Plan()>& make_plan) {
  const Bytes disk_key = encode(build_and_device_, providers.identity, key);
  std::shared_ptr<const LoadedPlan> plan;
  if (std::optional<Entry> entry = read_entry(disk_key, providers); entry && entry->tuned_for >= budget) {
    try {
      Plan restored = restore_plan(entry->plan, providers.resolver);
      restored.tuned_for = entry->tuned_for;
      restored.verdicts = std::move(entry->verdicts);
      plan = load(std::move(restored), graph);
      ++counters.plans_restored;
    } catch (...) {  // NOLINT(bugprone-empty-catch): a miss. A fault that is not the entry's shows again below.
    }
  }
  if (plan == nullptr) {
    plan = load(make_plan(), graph);
    ++counters.plans_built;
    try {
      const Entry entry{providers.assumptions(), save_plan(plan->plan), plan->plan.tuned_for, plan->plan.verdicts};
      DiskStore::global().save(EntryKind::kPlan, disk_key, encode(entry));
    } catch (...) {  // NOLINT(bugprone-empty-catch): an operation that cannot be saved can still run.
    }
  }
  plans_.erase_if(key, [&](const LoadedPlan& older) { return older.plan.tuned_for < plan->plan.tuned_for; });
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
    std::vector<Bytes> own =
        with_provider(step.provider, "listing the kernels", kWhilePlanning, [&] { return step.operation->kernels(); });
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
