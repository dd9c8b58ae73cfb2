#include "sinter/eval.h"

#include <algorithm>

#include "runtime/forking.h"
#include "runtime/loans.h"
#include "runtime/provider_scope.h"
#include "tensor/service.h"

namespace sinter {

bool Event::done() const { return state_ == nullptr || std::ranges::all_of(state_->submissions, &Submission::done); }

void Event::wait() const {
  refuse_if_forked();
  ProviderScope::check_outside();
  if (state_ == nullptr) return;
  for (const auto& submission : state_->submissions) submission->settle();
  release_ended_loans();
  for (const auto& [submission, node] : state_->values) {
    if (const Failure& failure = submission->failure(node)) throw Error(*failure);
  }
}

Event eval(std::span<const Tensor> tensors) {
  evaluate(tensors);
  auto state = std::make_shared<Event::State>();
  state->values.reserve(tensors.size());
  const std::lock_guard lock(lazy_graph_mutex);
  for (const Tensor& tensor : tensors) state->add(LazyValue::of(tensor).storage.outcome);
  return Event(std::move(state));
}

void synchronize() {
  ProviderScope::check_outside();
  DeviceContext::synchronize_thread();
}

}  // namespace sinter
