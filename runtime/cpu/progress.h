// A count that one thread raises and others wait on.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace sinter::cpu {

/// While the waiters keep up, neither side makes a system call. It is aligned to a cache line, so that two counts that
/// different threads raise share none.
class alignas(64) Progress {
 public:
  [[nodiscard]] std::uint64_t value() const { return value_; }

  /// Adds one. Whoever sees the new value also sees this thread's earlier writes.
  void advance() {
    // A sleeper that was woken by every step on the way to its goal would take a core from the work.
    if (++value_ < nearest_goal_) return;
    const std::scoped_lock lock(mutex_);  // A sleeper holds it from its last look at the value until it sleeps.
    nearest_goal_ = kNoGoal;
    raised_.notify_all();
  }

  /// Blocks until the count is at least `goal`.
  void wait_until(std::uint64_t goal) const {
    if (value_ >= goal) return;
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      if (value_ >= goal) return;
    }
    std::unique_lock lock(mutex_);
    raised_.wait(lock, [&] {
      if (value_ >= goal) return true;
      nearest_goal_ = std::min(nearest_goal_.load(), goal);
      return value_ >= goal;
    });
  }

 private:
  /// About what it costs to sleep and be woken, so spinning first at most doubles the cost of a long wait.
  static constexpr std::chrono::microseconds kSpinTime{30};
  static constexpr std::uint64_t kNoGoal = UINT64_MAX;

  std::atomic<std::uint64_t> value_ = 0;
  /// At most the least goal of any sleeper. It changes only under the mutex.
  mutable std::atomic<std::uint64_t> nearest_goal_ = kNoGoal;
  mutable std::mutex mutex_;
  mutable std::condition_variable raised_;
};

}  // namespace sinter::cpu
