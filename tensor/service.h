// The execution service: it takes pending values through capture, the caches and the planner to a stream.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "sinter/eval.h"
#include "tensor/lazy_value.h"
#include "tensor/planning.h"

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

/// Enqueues the work for those of `tensors` that are pending on this thread's streams, which makes them complete.
void evaluate(std::span<const Tensor> tensors);
/// The same for one tensor that nothing else refers to. Where the plan allows, its buffer is then `destination`.
void evaluate_into(const Tensor& tensor, const std::shared_ptr<Buffer>& destination);

/// What the tensors wait for, with one graph for each device.
std::vector<Graph> pending_graphs(std::span<const Tensor> tensors);

/// Where a complete tensor is.
Storage storage_of(const Tensor& tensor);

}  // namespace sinter
