// Seeing what Sinter would do, and counting what it has done.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>

#include "sinter/explanation.h"
#include "sinter/export.h"
#include "sinter/tensor.h"

namespace sinter {

/// The options of `explain`.
struct ExplainOptions {
  /// Compile the plan, and time each step over several runs. They leave the tensors pending, so they overwrite no
  /// input.
  bool measure = false;
  /// Fill in `ExplainedSegment::kernels`. On CUDA this compiles them.
  bool code = false;
};

/// The plan that `eval` of the same tensors would run now, with the bids that decided it. Unless it is to measure, to
/// tune or to show PTX, it computes and compiles nothing. Throws `kDeviceMismatch` unless the tensors that are still to
/// be computed are on one device.
SINTER_API Explanation explain(std::span<const Tensor> tensors, ExplainOptions options = {});
/// As above, for `explain({a, b})`.
inline Explanation explain(std::initializer_list<Tensor> tensors, ExplainOptions options = {}) {
  return explain(std::span(tensors.begin(), tensors.size()), options);
}
/// As above, for one tensor.
inline Explanation explain(const Tensor& tensor, ExplainOptions options = {}) {
  return explain(std::span(&tensor, 1), options);
}

/// Totals over all the threads and devices of this process.
struct Stats {
  std::int64_t kernels_launched = 0;
  /// Kernels that no cache had.
  std::int64_t kernels_compiled = 0;
  /// Plans that no cache had.
  std::int64_t plans_built = 0;
  /// Plans that were read from disk.
  std::int64_t plans_restored = 0;
  /// Device memory that tensors and runs hold now, each buffer rounded up to its size class.
  std::int64_t live_bytes = 0;
  /// The most that `live_bytes` has been since the start, or since `reset_peak_bytes`.
  std::int64_t peak_bytes = 0;
  /// Device memory that the pools have allocated: what is live, and what is kept for reuse.
  std::int64_t reserved_bytes = 0;
  /// Runs of plans that went to the device as one CUDA graph or one reusable command buffer.
  std::int64_t plans_replayed = 0;
  /// Plans that were tuned, the candidates that were timed for them, and the time that all this took.
  std::int64_t plans_tuned = 0;
  std::int64_t candidates_timed = 0;
  double tuning_seconds = 0;
  /// The sums of `Explanation::untuned_seconds` and of `Explanation::tuned_seconds` over those plans.
  double untuned_seconds = 0;
  double tuned_seconds = 0;
};

/// The totals so far.
SINTER_API Stats stats();
/// Prints each field as `name=value`, on one line. Those of tuning are left out until a plan has been tuned.
SINTER_API std::ostream& operator<<(std::ostream& out, const Stats& stats);
/// Sets `peak_bytes` to `live_bytes`.
SINTER_API void reset_peak_bytes();

}  // namespace sinter
