#include "runtime/submission.h"

#include <mutex>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "runtime/loaded_plan.h"

namespace sinter {
namespace {

// Guards what is unsettled in every submission. One lock serves, since no thread holds it while its work is running.
constinit std::mutex settling_mutex;

Failure index_failure(const IndexCheck& check) {
  return std::make_shared<Error>(
      ErrorCode::kIndexOutOfRange,
      absl::StrCat(std::string(check.tag.empty() ? "take" : check.tag), ": an index is out of range for axis ",
                   check.axis, ", whose extent is ", check.extent, at_location(check.location)));
}

}  // namespace

void Outcome::wait() const {
  if (submission == nullptr) return;
  submission->settle();
  if (const Failure& failure = submission->failure(node)) throw Error(*failure);
}

void Submission::precede(Queue& queue) const {
  if (!done()) queue.wait_for(fence_);
}

Failure Submission::wait_for_fence() const {
  try {
    if (fence_ != nullptr) fence_->wait();
    return nullptr;
  } catch (...) {
    return current_failure(ErrorCode::kDeviceFailure);
  }
}

void Submission::settle() {
  if (settled_) return;
  wait_for_fence();
  const std::lock_guard lock(settling_mutex);
  // The inputs were ordered before this work, so they are done too. They are judged first.
  absl::InlinedVector<Submission*, 8> stack{this};
  while (!stack.empty()) {
    Submission* top = stack.back();
    const std::size_t depth = stack.size();
    for (const auto& [node, outcome] : top->unsettled_.inputs) {
      if (!outcome.submission->settled_) stack.push_back(outcome.submission.get());
    }
    for (const auto& maker : top->unsettled_.makers) {
      if (!maker->settled_) stack.push_back(maker.get());
    }
    if (stack.size() != depth) continue;
    if (!top->settled_) top->judge();
    stack.pop_back();
  }
}

void Submission::judge() {
  const Unsettled work = std::exchange(unsettled_, {});
  const Failure fence_failure = wait_for_fence();
  if (failure_ == nullptr) failure_ = fence_failure;
  for (const auto& maker : work.makers) {
    if (failure_ == nullptr) failure_ = maker->failure_;
  }

  const auto fail = [&](NodeId node, Failure failure) {
    node_failures_.resize(work.plan->operands.size());
    node_failures_[node] = std::move(failure);
  };
  for (const auto& [node, outcome] : work.inputs) {
    if (const Failure& failure = outcome.submission->failure(outcome.node)) fail(node, failure);
  }
  for (std::size_t slot = 0; slot < work.words.size(); ++slot) {
    if (work.word_pool->release(work.words[slot])) fail(work.checks[slot].node, index_failure(work.checks[slot]));
  }
  // An operand's failure replaces a take's own, which may only be its consequence.
  for (std::size_t node = 0; node < node_failures_.size(); ++node) {
    for (const NodeId operand : work.plan->operands[node]) {
      if (node_failures_[operand] != nullptr) node_failures_[node] = node_failures_[operand];
    }
  }
  settled_ = true;
}

const Failure& Submission::failure(NodeId node) const {
  return failure_ != nullptr || node_failures_.empty() ? failure_ : node_failures_[node];
}

}  // namespace sinter
