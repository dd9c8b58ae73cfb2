// The runs of plans that a thread has started, with timestamps between their steps.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/backend.h"
#include "runtime/loaded_plan.h"
#include "runtime/submission.h"

namespace sinter {

struct TimedRun {
  const DeviceProperties* device = nullptr;
  std::shared_ptr<const LoadedPlan> plan;
  std::shared_ptr<Submission> submission;
  std::chrono::steady_clock::time_point enqueued;
  StepMarks marks;

  /// Waits for the run, and says whether its marks can be read.
  [[nodiscard]] bool completes() const { return submission->wait_for_fence() == nullptr; }
  /// The time of the step `marks.steps[index]`.
  [[nodiscard]] double seconds(std::size_t index) const {
    return marks.times[index + 1]->seconds_since(*marks.times[index]);
  }
};

/// While it lives, this thread's runs are timed and added to it.
class RunLog {
 public:
  RunLog() : previous_(std::exchange(innermost, this)) {}
  ~RunLog() { innermost = previous_; }
  RunLog(const RunLog&) = delete;
  RunLog& operator=(const RunLog&) = delete;

  /// Null if there is none.
  static RunLog* current() { return innermost; }

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::vector<TimedRun> runs;

 private:
  static constinit inline thread_local RunLog* innermost = nullptr;

  RunLog* previous_;
};

}  // namespace sinter
