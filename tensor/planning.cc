#include "tensor/planning.h"

#include <map>
#include <mutex>
#include <optional>

#include "fusers/registry.h"
#include "ir/archive.h"
#include "runtime/provider_scope.h"
#include "tensor/tuning.h"

namespace sinter {
namespace {

class Service {
 public:
  // It is never destroyed, so that tensors can be evaluated after `main` has returned.
  static Service& instance() {
    static auto* const service = new Service(ProviderRegistry::global());
    return *service;
  }

  [[nodiscard]] const ProviderSet& providers() const { return providers_; }

  // `plan_within`, by the planner of this thread's stream.
  Plan plan(double budget, ByteView earlier, DeviceContext& device, const Graph& graph, PlanOptions options,
            Explanation* explanation = nullptr) {
    const Stream* stream = &device.default_stream();
    std::unique_lock planners_lock(mutex_);
    StreamPlanner& own = planners_[stream];
    planners_lock.unlock();
    const std::lock_guard lock(own.mutex);
    if (!own.planner) own.planner.emplace(*registry_, device.properties());
    return plan_within(budget, earlier, device, *own.planner, graph, options, explanation);
  }

 private:
  struct StreamPlanner {
    std::mutex mutex;
    std::optional<Planner> planner;
  };

  explicit Service(ProviderRegistry& registry) : registry_(&registry) {
    const ProviderScope scope(kWhilePlanning);
    seal_backends();
    registry.seal();
    ArchiveWriter identity;
    for (const auto& provider : registry.providers()) identity(provider->name(), provider->revision());
    identity(registry.kernels().identity());
    providers_.identity = identity.take();
    providers_.resolver = [&registry](std::string_view name, std::uint32_t revision, ByteView state) {
      const std::shared_ptr<const Provider> provider = registry.find(name);
      return provider != nullptr && provider->revision() == revision ? provider->restore(state) : nullptr;
    };
    providers_.assumptions = [&registry] { return encode(registry.kernels().found_absent()); };
    providers_.hold = [&registry](ByteView assumptions) {
      return registry.kernels().are_absent(decode<std::vector<std::uint32_t>>(assumptions));
    };
  }

  const ProviderRegistry* registry_;
  ProviderSet providers_;
  std::mutex mutex_;
  std::map<const Stream*, StreamPlanner> planners_;
};

}  // namespace

void start_service() { Service::instance(); }

// The first word sets it apart from the keys of captures.
Bytes plan_key(const Graph& graph, PlanOptions options) {
  const auto [fuse, optional_kernels] = options;  // A new option fails to compile here until it is part of the key.
  ArchiveWriter write;
  write(std::string_view("traced"), fuse, optional_kernels, graph.outputs);
  for (const Node& node : graph.nodes) {
    write(node.op, node.dtype, node.shape, node.operands, node.attributes, node.strict, node.rounded, node.dead,
          node.repetition, node.tag);
  }
  return write.take();
}

std::shared_ptr<const LoadedPlan> plan_for(DeviceContext& device, ByteView key, const Graph& graph, PlanOptions options,
                                           double budget) {
  if (std::shared_ptr<const LoadedPlan> plan = device.plans().find(key, budget)) return plan;
  Service& service = Service::instance();
  const auto make_plan = [&] {
    return service.plan(budget, budget > 0 ? cached_verdicts(device, key) : Bytes(), device, graph, options);
  };
  return with_providers(kWhilePlanning,
                        [&] { return device.plans().add(key, graph, service.providers(), budget, make_plan); });
}

Bytes cached_verdicts(DeviceContext& device, ByteView key) {
  const ProviderScope scope(kWhilePlanning);
  return device.plans().verdicts(key, Service::instance().providers());
}

Plan plan_again(DeviceContext& device, const Graph& graph, PlanOptions options, ByteView verdicts,
                Explanation& explanation) {
  return Service::instance().plan(/*budget=*/0, verdicts, device, graph, options, &explanation);
}

}  // namespace sinter
