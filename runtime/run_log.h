// The runs of plans that a thread has started, with timestamps between their steps.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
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

/// While it lives, and is the newest that this thread has made, the thread's runs are timed and added to it.
class RunLog {
 public:
  RunLog();
  ~RunLog();
  RunLog(const RunLog&) = delete;
  RunLog& operator=(const RunLog&) = delete;

  /// Null if there is none.
  static RunLog* current();

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::vector<TimedRun> runs;

 private:
  struct Link;

  static thread_local Link* newest;
  Link* link_;
};

}  // namespace sinter
