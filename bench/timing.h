// The wall clock, and medians of its readings.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// How long `work` takes.
template <typename Work>
double seconds(const Work& work) {
  const Clock::time_point start = Clock::now();
  work();
  return seconds_since(start);
}

/// Of an even count, the greater of the two in the middle.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// That of `count` calls of `measure`.
template <typename Measure>
double median_of(std::size_t count, const Measure& measure) {
  std::vector<double> values(count);
  for (double& value : values) value = measure();
  return median(std::move(values));
}

}  // namespace bench
