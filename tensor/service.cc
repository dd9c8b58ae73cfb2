#include "tensor/service.h"

#include <algorithm>
#include <functional>

#include "runtime/loans.h"
#include "runtime/provider_scope.h"
#include "tensor/capture.h"
#include "tensor/routed_run.h"

namespace sinter {
namespace {

void drop_complete(Roots& roots) {
  roots.erase(std::remove_if(roots.begin(), roots.end(), std::not_fn(&LazyValue::pending)), roots.end());
}

void evaluate_routed(DeviceContext& device, Roots roots, PlanOptions options) {
  std::vector<Tensor> values;  // These two outlive the lock.
  std::vector<Tensor> dropped;
  std::unique_lock lock(lazy_graph_mutex);
  drop_complete(roots);
  if (roots.empty()) return;
  const Capture capture(roots);
  Graph graph = capture.graph();
  store_held_values(graph);
  values.reserve(graph.outputs.size());
  for (const NodeId id : graph.outputs) values.push_back(capture.tensor(id));
  const OwnedArguments arguments = capture.owned_arguments();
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
    drop_complete(roots);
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
    prepared = plan_for(device, key, graph, options, budget);
    prepared_key = std::move(key);
  }
}

}  // namespace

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

Storage storage_of(const Tensor& tensor) {
  ProviderScope::check_outside();
  const std::lock_guard lock(lazy_graph_mutex);
  return LazyValue::of(tensor).storage;
}

}  // namespace sinter
