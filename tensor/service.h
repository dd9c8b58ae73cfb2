// The execution service: it takes pending values through capture, the caches and the planner to a stream.
#pragma once

#include <span>

#include "sinter/explanation.h"
#include "tensor/lazy_value.h"

namespace sinter {

/// Seals the provider registry. Calls after the first do nothing.
void start_service();

/// Enqueues the work for those of `tensors` that are pending on this thread's streams, which makes them complete.
void evaluate(std::span<const Tensor> tensors);
/// How `evaluate` would do it.
Explanation explain_evaluation(std::span<const Tensor> tensors);

/// Where a complete tensor is.
Storage storage_of(const Tensor& tensor);

}  // namespace sinter
