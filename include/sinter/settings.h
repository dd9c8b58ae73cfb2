// Settings of the process, and options that hold for a scope on one thread.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "sinter/device.h"
#include "sinter/export.h"

namespace sinter {

/// Where tensors are made unless a device is named: what `set_default_device` was given, else SINTER_DEVICE, else CUDA,
/// else a hardware Vulkan device, else the CPU.
SINTER_API Device default_device();
/// Sets it for all threads. Throws `kDeviceUnavailable`, and changes nothing, if the device cannot be opened.
SINTER_API void set_default_device(Device device);

/// The folder for plans and kernels: what `set_cache_dir` was given, else SINTER_CACHE_DIR, else `sinter` under
/// XDG_CACHE_HOME or ~/.cache. If it is empty, nothing is kept on disk.
SINTER_API std::filesystem::path cache_dir();
/// Sets it from now on. Plans and kernels that are already in memory stay there, and are not copied to it.
SINTER_API void set_cache_dir(const std::filesystem::path& folder);

/// What Sinter may use.
struct Limits {
  /// Memory allocated on each device, pooled memory included; 0 for all that the device will give.
  std::int64_t memory_bytes = 0;
  /// The size of the cache folder.
  std::int64_t disk_cache_bytes = std::int64_t{256} << 20;
  /// Plans, and kernels besides those of the plans, that are kept in memory for each device.
  std::int64_t cached_plans = 1024;
  std::int64_t cached_kernels = 4096;
  /// Threads that run CPU kernels, and that compile; 0 for one per core. For kernels it counts when the CPU is opened.
  int threads = 0;
  /// Ops that a thread may record towards values that it has not evaluated, before it evaluates them by itself.
  std::int64_t pending_ops = 8192;
  /// The same for bytes of device memory that nothing but such ops keeps alive.
  std::int64_t pending_bytes = std::int64_t{1} << 30;
};

/// The limits in force.
SINTER_API Limits limits();
/// Replaces them. Throws `kInvalidArgument`, and changes nothing, if one is negative.
SINTER_API void set_limits(const Limits& limits);

/// How far the tuning of one plan has got.
struct TuningProgress {
  /// As `to_string(Device)` gives it.
  std::string device;
  /// A contest is among the variants of a step, or between a step and a rival bid. The total can grow.
  int contests_done = 0;
  int contests = 0;
  int candidates_timed = 0;
  double elapsed_seconds = 0;
  double budget_seconds = 0;
  /// Whether this is the plan's last report, and if so, whether a larger budget would have timed more.
  bool finished = false;
  bool out_of_time = false;
};

/// Writes one line to standard error.
SINTER_API void print_tuning_progress(const TuningProgress& progress);

/// Timing the ways to run a graph on its device, when it is planned.
struct Tuning {
  /// The budget for each plan, compiling included. With 0 nothing is timed, and plans that were tuned before still
  /// serve.
  double seconds = 0;
  /// Called on the thread that is tuning, after a heat of candidates, if `progress_seconds` have passed since the last
  /// call. It is called at the end if it has been before, or if the budget was too small to finish any contest. It may
  /// be empty, and must not use tensors. If it throws, the evaluation throws an `Error`, and its tensors stay pending.
  std::function<void(const TuningProgress&)> progress = print_tuning_progress;
  double progress_seconds = 2;
};

/// What `set_tuning` was given, else the defaults with a budget of SINTER_TUNE_SECONDS.
SINTER_API Tuning tuning();
/// Sets it for all threads. Throws `kInvalidArgument`, and changes nothing, if a time is negative or NaN.
SINTER_API void set_tuning(const Tuning& tuning);

/// Options that change results. An op keeps those under which it was recorded, whenever it is evaluated.
struct Numerics {
  /// Round after every op and contract nothing, so that fusion does not change the bits of an elementwise result.
  bool strict = false;
};

/// The options for ops that this thread records now.
SINTER_API Numerics current_numerics();

/// Sets this thread's numerics options while it lives.
class SINTER_API NumericsScope {
 public:
  explicit NumericsScope(Numerics numerics);
  ~NumericsScope();
  NumericsScope(const NumericsScope&) = delete;
  NumericsScope& operator=(const NumericsScope&) = delete;

 private:
  Numerics previous_;
};

/// Whether this thread's evaluations fuse ops.
SINTER_API bool fusion_enabled();

/// While it lives, `FusionScope(false)` makes this thread's evaluations run op by op, wherever the ops were recorded.
class SINTER_API FusionScope {
 public:
  explicit FusionScope(bool enabled);
  ~FusionScope();
  FusionScope(const FusionScope&) = delete;
  FusionScope& operator=(const FusionScope&) = delete;

 private:
  bool previous_;
};

}  // namespace sinter
