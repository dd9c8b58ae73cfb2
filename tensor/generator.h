// The process's random generator, which serves the draws that have no key.
#pragma once

#include <cstdint>
#include <mutex>

#include "sinter/random.h"

namespace sinter {

/// It may be used from any thread.
class Generator {
 public:
  /// Reserves `draws` counters in a row, and returns the state that the first is to use.
  random::State take(std::uint64_t draws) {
    const std::scoped_lock lock(mutex_);
    const random::State first = state_;
    state_.counter += draws;
    return first;
  }

  void set(random::State state) {
    const std::scoped_lock lock(mutex_);
    state_ = state;
  }

 private:
  std::mutex mutex_;
  random::State state_;
};

inline constinit Generator generator;

}  // namespace sinter
