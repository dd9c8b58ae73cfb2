#include "tensor/service.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include "fusers/registry.h"
#include "ir/archive.h"
#include "runtime/loans.h"
#include "runtime/provider_scope.h"
#include "sinter/settings.h"
#include "tensor/capture.h"
#include "tensor/measuring.h"

namespace sinter {
namespace {

using Roots = absl::InlinedVector<LazyValue*, 4>;

constexpr const char* kWhilePlanning = "inside a provider, a fuser or an operation that is being planned";

class Service {
 public:
  // It is never destroyed, so that tensors can be evaluated after `main` has returned.
  static Service& instance() {
    static auto* const service = new Service(ProviderRegistry::global());
    return *service;
  }

  [[nodiscard]] const ProviderSet& providers() const { return providers_; }

  // Calls `use` with the planner of this thread's stream.
  template <typename Use>
  auto with_planner(DeviceContext& device, const Use& use) {
    const Stream* stream = &device.default_stream();
    std::unique_lock planners_lock(mutex_);
    StreamPlanner& own = planners_[stream];
    planners_lock.unlock();
    const std::lock_guard lock(own.mutex);
    if (!own.planner) own.planner.emplace(*registry_, device.properties());
    return use(*own.planner);
  }

 private:
  struct StreamPlanner {
    std::mutex mutex;
    std::optional<Planner> planner;
  };

  explicit Service(ProviderRegistry& registry) : registry_(&registry) {
    const ProviderScope scope(kWhilePlanning);
    registry.seal();
    ArchiveWriter identity;
    for (const auto& provider : registry.providers()) identity(provider->name(), provider->revision());
    providers_.identity = identity.take();
    providers_.resolver = [&registry](std::string_view name, std::uint32_t revision, ByteView state) {
      const std::shared_ptr<const Provider> provider = registry.find(name);
      return provider != nullptr && provider->revision() == revision ? provider->restore(state) : nullptr;
    };
  }

  const ProviderRegistry* registry_;
  ProviderSet providers_;
  std::mutex mutex_;
  std::map<const Stream*, StreamPlanner> planners_;
};

PlanOptions current_options() { return {.fuse = fusion_enabled()}; }

// The pending values among `tensors` that are on the same device as the first. The caller holds the lock.
Roots pending_on_one_device(std::span<const Tensor> tensors) {
  Roots roots;
  for (const Tensor& tensor : tensors) {
    LazyValue& value = LazyValue::of(tensor);
    if (value.pending() && (roots.empty() || &value.device == &roots.front()->device)) roots.push_back(&value);
  }
  return roots;
}

std::shared_ptr<const LoadedPlan> prepare(DeviceContext& device, ByteView key, const Graph& graph,
                                          PlanOptions options) {
  Service& service = Service::instance();
  const ProviderScope scope(kWhilePlanning);
  try {
    return device.plans().add(key, graph, service.providers(), [&] {
      return service.with_planner(device, [&](Planner& planner) { return planner.plan(graph, options); });
    });
  } catch (...) {
    throw Error(*current_failure(ErrorCode::kProviderFailed));  // The methods of an operation may throw anything.
  }
}

// While the lock is released for planning, other threads may evaluate parts of the graph or drop their handles, so it
// is captured again. Such changes only go one way, which is why this ends.
void evaluate_on(DeviceContext& device, Roots roots, const std::shared_ptr<Buffer>& destination = nullptr) {
  Stream& stream = device.default_stream();
  stream.throttle();
  release_ended_loans();
  const PlanOptions options = current_options();
  Bytes prepared_key;
  std::shared_ptr<const LoadedPlan> prepared;  // Kept here too, since the cache may evict it at once.
  std::vector<Tensor> dropped;                 // Outlives the lock: a large graph takes a while to destroy.
  for (;;) {
    std::unique_lock lock(lazy_graph_mutex);
    roots.erase(std::remove_if(roots.begin(), roots.end(), std::not_fn(&LazyValue::pending)), roots.end());
    if (roots.empty()) return;
    const Capture capture(roots);
    Bytes key = capture.key(options);
    if (const auto plan = key == prepared_key ? prepared : device.plans().find(key)) {
      RunArguments arguments = capture.arguments();
      if (destination != nullptr) arguments.given_result = capture.place_root(plan->plan, destination);
      dropped.reserve(2 * plan->plan.deliveries.size());
      capture.commit(plan->plan, stream.run(plan, std::move(arguments)), dropped);
      return;
    }
    const Graph graph = capture.graph();
    lock.unlock();
    prepared = prepare(device, key, graph, options);
    prepared_key = std::move(key);
  }
}

Explanation explain_by_running(DeviceContext& device, Graph graph, const RunArguments& arguments) {
  for (Node& node : graph.nodes) node.dead = false;
  Explanation explanation;
  std::shared_ptr<const LoadedPlan> plan;
  try {
    const ProviderScope scope(kWhilePlanning);
    const auto make_plan = [&](Planner& planner) { return planner.plan(graph, current_options(), &explanation); };
    plan = device.plans().load(Service::instance().with_planner(device, make_plan), graph);
  } catch (...) {
    throw Error(*current_failure(ErrorCode::kProviderFailed));
  }
  measure_segments(explanation, device, plan, arguments);
  return explanation;
}

}  // namespace

void start_service() { Service::instance(); }

void evaluate(std::span<const Tensor> tensors) {
  ProviderScope::check_outside();
  for (;;) {
    std::unique_lock lock(lazy_graph_mutex);
    Roots roots = pending_on_one_device(tensors);
    lock.unlock();
    if (roots.empty()) return;
    DeviceContext& device = roots.front()->device;
    const bool is_all = roots.size() == tensors.size();
    evaluate_on(device, std::move(roots));
    if (is_all) return;
  }
}

void evaluate_into(const Tensor& tensor, const std::shared_ptr<Buffer>& destination) {
  ProviderScope::check_outside();
  LazyValue& value = LazyValue::of(tensor);
  evaluate_on(value.device, {&value}, destination);
}

Explanation explain_evaluation(std::span<const Tensor> tensors, ExplainOptions options) {
  ProviderScope::check_outside();
  std::unique_lock lock(lazy_graph_mutex);
  const Roots roots = pending_on_one_device(tensors);
  if (roots.empty()) return {.device = tensors.empty() ? "" : LazyValue::of(tensors.front()).device.properties().name};
  DeviceContext& device = roots.front()->device;
  for (const Tensor& tensor : tensors) {
    if (!LazyValue::of(tensor).pending() || tensor.device() == device.device()) continue;
    throw Error(ErrorCode::kDeviceMismatch, "explain: the tensors are on " + to_string(device.device()) + " and on " +
                                                to_string(tensor.device()) + "; explain one device's at a time");
  }
  const Capture capture(roots);
  Graph graph = capture.graph();
  RunArguments arguments;
  std::vector<Storage> inputs;  // Once the lock is released, other threads may drop the values that own them.
  if (options.measure) {
    arguments = capture.arguments();
    inputs = capture.inputs();
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) arguments.buffers[slot] = inputs[slot].buffer;
  }
  lock.unlock();
  if (options.measure) return explain_by_running(device, std::move(graph), arguments);
  const ProviderScope scope(kWhilePlanning);
  return Service::instance().with_planner(device,
                                          [&](Planner& planner) { return planner.explain(graph, current_options()); });
}

std::shared_ptr<const LoadedPlan> plan_for(DeviceContext& device, ByteView key, const Graph& graph,
                                           PlanOptions options) {
  std::shared_ptr<const LoadedPlan> plan = device.plans().find(key);
  return plan != nullptr ? plan : prepare(device, key, graph, options);
}

Storage storage_of(const Tensor& tensor) {
  ProviderScope::check_outside();
  const std::lock_guard lock(lazy_graph_mutex);
  return LazyValue::of(tensor).storage;
}

}  // namespace sinter
