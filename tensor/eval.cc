#include "sinter/eval.h"

#include <algorithm>

#include "tensor/service.h"

namespace sinter {

struct Event::State {
  /// Each has a submission. They keep no buffer alive.
  std::vector<Outcome> outcomes;
};

bool Event::done() const {
  const auto is_done = [](const Outcome& outcome) { return outcome.submission->done(); };
  return state_ == nullptr || std::ranges::all_of(state_->outcomes, is_done);
}

void Event::wait() const {
  if (state_ == nullptr) return;
  for (const Outcome& outcome : state_->outcomes) outcome.submission->settle();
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

void synchronize() { DeviceContext::synchronize_thread(); }

}  // namespace sinter
