// The running totals behind `stats()`.
#pragma once

#include <atomic>
#include <cstdint>

namespace sinter {

/// As in `Stats`.
struct Counters {
  std::atomic<std::int64_t> kernels_launched = 0;
  std::atomic<std::int64_t> kernels_compiled = 0;
  std::atomic<std::int64_t> plans_built = 0;
  std::atomic<std::int64_t> plans_restored = 0;
  std::atomic<std::int64_t> live_bytes = 0;
  std::atomic<std::int64_t> peak_bytes = 0;
  std::atomic<std::int64_t> reserved_bytes = 0;
  std::atomic<std::int64_t> plans_replayed = 0;
  std::atomic<std::int64_t> plans_tuned = 0;
  std::atomic<std::int64_t> candidates_timed = 0;
  std::atomic<double> tuning_seconds = 0;
  std::atomic<double> untuned_seconds = 0;
  std::atomic<double> tuned_seconds = 0;
};

/// Those of this process.
inline constinit Counters counters;

}  // namespace sinter
