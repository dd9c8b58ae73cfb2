#include "sinter/eval.h"

#include <algorithm>

#include "runtime/loans.h"
#include "runtime/provider_scope.h"
#include "tensor/service.h"

namespace sinter {

bool Event::done() const {
  const auto is_done = [](const Outcome& outcome) { return outcome.submission->done(); };
  return state_ == nullptr || std::ranges::all_of(state_->outcomes, is_done);
}

void Event::wait() const {
  ProviderScope::check_outside();
  if (state_ == nullptr) return;
  for (const Outcome& outcome : state_->outcomes) outcome.submission->settle();
  release_ended_loans();
  for (const Outcome& outcome : state_->outcomes) outcome.wait();
}

Event eval(std::span<const Tensor> tensors) {
  evaluate(tensors);
  auto state = std::make_shared<Event::State>();
  for (const Tensor& tensor : tensors) {
    if (tensor.size() != 0) state->outcomes.push_back(storage_of(tensor).outcome);
  }
  return Event(std::move(state));
}

void synchronize() {
  ProviderScope::check_outside();
  DeviceContext::synchronize_thread();
}

}  // namespace sinter
