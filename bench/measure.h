// Running one workload on the default device: its inputs, its check, then its time, taken as peers/timing.py takes it.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>

#include "bench/workloads.h"

namespace bench {

struct MeasureOptions {
  bool timed = true;
  /// Warm up, and time, for less long.
  bool quick = false;
  /// Call the workload through `compile`, in place of recording it each time.
  bool compiled = false;
  /// The budget for tuning the workload's plans.
  double tune_seconds = 0;
  /// Where to print the plan, if anywhere.
  std::ostream* explanation = nullptr;
  /// Where to print the times of its steps, if anywhere.
  std::ostream* profile = nullptr;
};

struct Measurement {
  /// Each input read once and each output written once.
  std::int64_t least_bytes = 0;
  /// The first call, with whatever planning and compiling the caches leave to it.
  double first_seconds = 0;
  /// Launched by each call after the first.
  std::int64_t kernels = 0;
  /// The most device memory that a call holds besides its inputs, its outputs included.
  std::int64_t peak_bytes = 0;
  double worst_error = 0;
  /// A call in the steady state, recording included.
  std::optional<double> seconds;
  /// The same for calls that are all queued before the device starts on them, so that the host's work does not count.
  std::optional<double> device_seconds;
};

/// Throws if the workload cannot run, gives a wrong result, or does not launch its kernels on every call.
Measurement measure(Workload workload, const MeasureOptions& options);

}  // namespace bench
