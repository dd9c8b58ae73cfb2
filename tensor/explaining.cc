#include "tensor/explaining.h"

#include <mutex>
#include <utility>

#include "runtime/provider_scope.h"
#include "tensor/capture.h"
#include "tensor/kernel_listing.h"
#include "tensor/measuring.h"
#include "tensor/planning.h"
#include "tensor/routed_run.h"

namespace sinter {

Explanation explain(std::span<const Tensor> tensors, ExplainOptions options) {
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
  const OwnedArguments arguments = options.measure ? capture.owned_arguments() : OwnedArguments{};
  lock.unlock();
  return explain_graph(device, key, std::move(graph), current_options(), options, arguments);
}

Explanation explain_graph(DeviceContext& device, ByteView key, Graph graph, PlanOptions options, ExplainOptions wanted,
                          const OwnedArguments& arguments) {
  if (!needs_routing(graph, device)) return explain_plan(device, key, std::move(graph), options, wanted, arguments);
  store_held_values(graph);
  return explain_routed(device, graph, options, wanted, arguments);
}

Explanation explain_plan(DeviceContext& device, ByteView key, Graph graph, PlanOptions options, ExplainOptions wanted,
                         const OwnedArguments& arguments) {
  const Bytes verdicts =
      tuning_budget() > 0 ? plan_for(device, key, graph, options)->plan.verdicts : cached_verdicts(device, key);
  for (Node& node : graph.nodes) node.dead &= !wanted.measure;
  Explanation explanation;
  const std::shared_ptr<const LoadedPlan> loaded = with_providers(kWhilePlanning, [&] {
    Plan plan = plan_again(device, graph, options, verdicts, explanation);
    if (wanted.code) list_kernels(explanation, device, plan);
    return wanted.measure ? device.plans().load(std::move(plan), graph) : nullptr;
  });
  if (wanted.measure) measure_segments(explanation, device, loaded, arguments.bind(graph));
  return explanation;
}

}  // namespace sinter
