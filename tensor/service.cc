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
#include "tensor/kernel_listing.h"
#include "tensor/measuring.h"
#include "tensor/routed_run.h"
#include "tensor/tuning.h"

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

std::shared_ptr<const LoadedPlan> prepare(DeviceContext& device, ByteView key, const Graph& graph, PlanOptions options,
                                          double budget) {
  Service& service = Service::instance();
  const ProviderScope scope(kWhilePlanning);
  try {
    return device.plans().add(key, graph, service.providers(), budget, [&] {
      const Bytes earlier = budget > 0 ? cached_verdicts(device, key) : Bytes();
      return service.with_planner(
          device, [&](Planner& planner) { return plan_within(budget, earlier, device, planner, graph, options); });
    });
  } catch (...) {
    throw Error(*current_failure(ErrorCode::kProviderFailed));  // The methods of an operation may throw anything.
  }
}

// The caller holds the lock.
RoutedArguments routed_arguments(const Capture& capture) {
  RunArguments arguments = capture.arguments();
  return {capture.inputs(), std::move(arguments.scalars), std::move(arguments.checks)};
}

// In a graph that is routed: computed again, they might go another way, and get other bits.
void store_held_values(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].held) graph.outputs.push_back(id);
  }
}

void evaluate_routed(DeviceContext& device, Roots roots, PlanOptions options) {
  std::vector<Tensor> values;  // These two outlive the lock.
  std::vector<Tensor> dropped;
  std::unique_lock lock(lazy_graph_mutex);
  roots.erase(std::remove_if(roots.begin(), roots.end(), std::not_fn(&LazyValue::pending)), roots.end());
  if (roots.empty()) return;
  const Capture capture(roots);
  Graph graph = capture.graph();
  store_held_values(graph);
  values.reserve(graph.outputs.size());
  for (const NodeId id : graph.outputs) values.push_back(capture.tensor(id));
  const RoutedArguments arguments = routed_arguments(capture);
  lock.unlock();

  std::vector<Storage> outputs = run_routed(device, graph, options, arguments);
  const std::lock_guard commit_lock(lazy_graph_mutex);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (LazyValue& value = LazyValue::of(values[i]); value.pending()) value.complete(std::move(outputs[i]), dropped);
  }
}

// While the lock is released for planning, other threads may evaluate parts of the graph or drop their handles, so it
// is captured again. Such changes only go one way, which is why this ends.
void evaluate_on(DeviceContext& device, Roots roots, const std::shared_ptr<Buffer>& destination = nullptr) {
  Stream& stream = device.default_stream();
  stream.throttle();
  release_ended_loans();
  const PlanOptions options = current_options();
  const double budget = tuning_budget();
  Bytes prepared_key;
  std::shared_ptr<const LoadedPlan> prepared;  // Kept here too, since the cache may evict it at once.
  std::vector<Tensor> dropped;                 // Outlives the lock: a large graph takes a while to destroy.
  for (;;) {
    std::unique_lock lock(lazy_graph_mutex);
    roots.erase(std::remove_if(roots.begin(), roots.end(), std::not_fn(&LazyValue::pending)), roots.end());
    if (roots.empty()) return;
    const Capture capture(roots);
    Bytes key = capture.key(options);
    if (const auto plan = key == prepared_key ? prepared : device.plans().find(key, budget)) {
      RunArguments arguments = capture.arguments();
      if (destination != nullptr) arguments.given_result = capture.place_root(plan->plan, destination);
      dropped.reserve(2 * plan->plan.deliveries.size());
      capture.commit(plan->plan, stream.run(plan, std::move(arguments)), dropped);
      return;
    }
    const Graph graph = capture.graph();
    lock.unlock();
    if (needs_routing(graph, device)) {
      evaluate_routed(device, std::move(roots), options);
      return;
    }
    prepared = prepare(device, key, graph, options, budget);
    prepared_key = std::move(key);
  }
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
  const Bytes key = capture.key(current_options());
  RunArguments arguments = capture.arguments();
  // Once the lock is released, other threads may drop the values that own the inputs.
  const RoutedArguments owned = options.measure ? routed_arguments(capture) : RoutedArguments{};
  for (std::size_t slot = 0; slot < owned.inputs.size(); ++slot) arguments.buffers[slot] = owned.inputs[slot].buffer;
  lock.unlock();
  if (!needs_routing(graph, device)) {
    return explain_graph(device, key, std::move(graph), current_options(), options.measure ? &arguments : nullptr,
                         options.code);
  }
  store_held_values(graph);
  return explain_routed(device, graph, current_options(), options.measure ? &owned : nullptr, options.code);
}

Explanation explain_graph(DeviceContext& device, ByteView key, Graph graph, PlanOptions options,
                          const RunArguments* measured, bool with_code) {
  const Bytes verdicts =
      tuning_budget() > 0 ? plan_for(device, key, graph, options)->plan.verdicts : cached_verdicts(device, key);
  for (Node& node : graph.nodes) node.dead &= measured == nullptr;
  Explanation explanation;
  std::shared_ptr<const LoadedPlan> loaded;
  try {
    const ProviderScope scope(kWhilePlanning);
    const auto make_plan = [&](Planner& planner) {
      return plan_within(0, verdicts, device, planner, graph, options, &explanation);
    };
    Plan plan = Service::instance().with_planner(device, make_plan);
    if (with_code) list_kernels(explanation, device, plan);
    if (measured == nullptr) return explanation;
    loaded = device.plans().load(std::move(plan), graph);
  } catch (...) {
    throw Error(*current_failure(ErrorCode::kProviderFailed));
  }
  measure_segments(explanation, device, loaded, *measured);
  return explanation;
}

std::vector<Graph> pending_graphs(std::span<const Tensor> tensors) {
  std::vector<Graph> graphs;
  std::vector<const DeviceContext*> seen;
  const std::lock_guard lock(lazy_graph_mutex);
  for (; !tensors.empty(); tensors = tensors.subspan(1)) {
    const LazyValue& first = LazyValue::of(tensors.front());
    if (!first.pending() || std::ranges::count(seen, &first.device) > 0) continue;
    seen.push_back(&first.device);
    graphs.push_back(Capture(pending_on_one_device(tensors)).graph());
  }
  return graphs;
}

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
  std::shared_ptr<const LoadedPlan> plan = device.plans().find(key, budget);
  return plan != nullptr ? plan : prepare(device, key, graph, options, budget);
}

Bytes cached_verdicts(DeviceContext& device, ByteView key) {
  const ProviderScope scope(kWhilePlanning);
  return device.plans().verdicts(key, Service::instance().providers());
}

Storage storage_of(const Tensor& tensor) {
  ProviderScope::check_outside();
  const std::lock_guard lock(lazy_graph_mutex);
  return LazyValue::of(tensor).storage;
}

}  // namespace sinter
