// The execution service: it takes pending values through capture, the caches and the planner to a stream.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "passes/planner.h"
#include "runtime/tuning_budget.h"
#include "sinter/eval.h"
#include "sinter/insight.h"
#include "tensor/lazy_value.h"

namespace sinter {

/// It keeps no buffer alive.
struct Event::State {
  /// Adds the making of a value, unless that took no work.
  void add(const Outcome& outcome) {
    if (outcome.submission == nullptr) return;
    if (submissions.empty() || submissions.back() != outcome.submission) submissions.push_back(outcome.submission);
    values.emplace_back(outcome.submission.get(), outcome.node);
  }

  /// The results of one run usually come together, and then share one reference to it.
  absl::InlinedVector<std::shared_ptr<Submission>, 1> submissions;
  absl::InlinedVector<std::pair<const Submission*, NodeId>, 2> values;
};

/// Seals the registries of providers, kernels and backends. Calls after the first do nothing.
void start_service();

/// Enqueues the work for those of `tensors` that are pending on this thread's streams, which makes them complete.
void evaluate(std::span<const Tensor> tensors);
/// The same for one tensor that nothing else refers to. Where the plan allows, its buffer is then `destination`.
void evaluate_into(const Tensor& tensor, const std::shared_ptr<Buffer>& destination);
/// How `evaluate` would do it.
Explanation explain_evaluation(std::span<const Tensor> tensors, ExplainOptions options);

/// How a graph would run on a device that has all of its ops. It is timed with `measured`, unless that is null.
/// `key` is that of its plan, which is tuned first if there is a budget. `with_code` is `ExplainOptions::code`.
Explanation explain_graph(DeviceContext& device, ByteView key, Graph graph, PlanOptions options,
                          const RunArguments* measured, bool with_code);
/// What the tensors wait for, with one graph for each device.
std::vector<Graph> pending_graphs(std::span<const Tensor> tensors);

/// All that the planner may read of a graph that has no held node, and of the options.
Bytes plan_key(const Graph& graph, PlanOptions options);
/// The plan for a graph that was not captured, from a cache or else from the planner. `key` holds all that the planner
/// may read of `graph` and `options`, and it is tuned for `budget`. The caller holds no lock.
std::shared_ptr<const LoadedPlan> plan_for(DeviceContext& device, ByteView key, const Graph& graph, PlanOptions options,
                                           double budget = tuning_budget());
/// `Plan::verdicts` of the plan that a cache has under `key`; empty if none has. The caller holds no lock.
Bytes cached_verdicts(DeviceContext& device, ByteView key);

/// Where a complete tensor is.
Storage storage_of(const Tensor& tensor);

}  // namespace sinter
