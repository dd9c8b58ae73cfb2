// The settings of the process. None has a destructor, so they can be read after `main` has returned.
#include "sinter/settings.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/backend.h"
#include "runtime/hot_settings.h"
#include "sinter/error.h"
#include "sinter/routing.h"

namespace sinter {
namespace {

struct Settings {
  std::mutex mutex;
  std::optional<Device> device;
  std::optional<std::string> cache_dir;
  Limits limits;
  Routing routing;
  std::optional<Tuning> tuning;
};

// Equal to `Tuning::seconds`, or negative while there is no such setting.
constinit std::atomic<double> known_budget = -1;

Settings& settings() {
  static auto* const instance = new Settings;
  return *instance;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool can_open(Device device) {
  try {
    properties(device);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Device choose_device() {
  if (const std::string name = environment("SINTER_DEVICE"); !name.empty()) {
    try {
      const Device device = Device::parse(name);
      properties(device);
      return device;
    } catch (const Error& error) {
      throw Error(error.code(), "SINTER_DEVICE=" + name + ": " + error.what());
    }
  }
  for (const DeviceKind kind : {DeviceKind::kCuda, DeviceKind::kVulkan}) {
    for (const auto [index, is_software] : list_devices(kind)) {
      if (!is_software && can_open({kind, index})) return {kind, index};
    }
  }
  return Device::cpu();
}

std::string choose_cache_dir() {
  if (const char* folder = std::getenv("SINTER_CACHE_DIR")) return folder;
  // The XDG specification says to ignore a relative path.
  if (const std::string base = environment("XDG_CACHE_HOME"); base.starts_with('/')) return base + "/sinter";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/sinter";
}

bool is_duration(double seconds) { return seconds >= 0; }

double choose_budget() {
  const std::string text = environment("SINTER_TUNE_SECONDS");
  double seconds = 0;
  if (text.empty() || (absl::SimpleAtod(text, &seconds) && is_duration(seconds))) return seconds;
  throw Error(ErrorCode::kInvalidArgument,
              "SINTER_TUNE_SECONDS=" + text + ": it must be a number of seconds, 0 or more");
}

}  // namespace

Device default_device() {
  std::unique_lock lock(settings().mutex);
  std::optional<Device>& device = settings().device;
  if (device) return *device;
  lock.unlock();  // Opening a device reads the limits.
  const Device chosen = choose_device();
  lock.lock();
  device = device.value_or(chosen);
  return *device;
}

void set_default_device(Device device) {
  properties(device);
  const std::lock_guard lock(settings().mutex);
  settings().device = device;
  assigned_device = device_number(device);
}

std::filesystem::path cache_dir() {
  const std::lock_guard lock(settings().mutex);
  std::optional<std::string>& folder = settings().cache_dir;
  if (!folder) folder = choose_cache_dir();
  return *folder;
}

void set_cache_dir(const std::filesystem::path& folder) {
  const std::lock_guard lock(settings().mutex);
  settings().cache_dir = folder;
}

Routing routing() {
  const std::lock_guard lock(settings().mutex);
  return settings().routing;
}

void set_routing(const Routing& routing) {
  for (const Device device : routing.attached) properties(device);
  const std::lock_guard lock(settings().mutex);
  settings().routing = routing;
}

Tuning tuning() {
  const std::lock_guard lock(settings().mutex);
  std::optional<Tuning>& tuning = settings().tuning;
  if (!tuning) tuning = Tuning{.seconds = choose_budget()};
  known_budget = tuning->seconds;
  return *tuning;
}

void set_tuning(const Tuning& tuning) {
  const auto require_duration = [](const char* name, double value) {
    if (is_duration(value)) return;
    throw Error(ErrorCode::kInvalidArgument,
                absl::StrCat("set_tuning: ", name, " is ", value, ", and must be 0 or more"));
  };
  require_duration("seconds", tuning.seconds);
  require_duration("progress_seconds", tuning.progress_seconds);
  std::optional<Tuning> replaced = tuning;  // The old callback is destroyed after the lock is released.
  const std::lock_guard lock(settings().mutex);
  settings().tuning.swap(replaced);
  known_budget = tuning.seconds;
}

double tuning_budget() {
  const double known = known_budget.load(std::memory_order_relaxed);
  return known >= 0 ? known : tuning().seconds;
}

void print_tuning_progress(const TuningProgress& progress) {
  absl::FPrintF(stderr, "sinter: %s a plan on %s: %d of %d contests, %d candidates timed, %.1f of %g s%s\n",
                progress.finished ? "tuned" : "tuning", progress.device, progress.contests_done, progress.contests,
                progress.candidates_timed, progress.elapsed_seconds, progress.budget_seconds,
                progress.out_of_time ? "; a larger budget would time more" : "");
}

Limits limits() {
  const std::lock_guard lock(settings().mutex);
  return settings().limits;
}

void set_limits(const Limits& limits) {
  const auto require_not_negative = [](const std::string& name, std::int64_t value) {
    if (value >= 0) return;
    throw Error(ErrorCode::kInvalidArgument,
                "set_limits: " + name + " is " + std::to_string(value) + ", and may not be negative");
  };
  require_not_negative("memory_bytes", limits.memory_bytes);
  require_not_negative("disk_cache_bytes", limits.disk_cache_bytes);
  require_not_negative("cached_plans", limits.cached_plans);
  require_not_negative("cached_kernels", limits.cached_kernels);
  require_not_negative("threads", limits.threads);
  require_not_negative("pending_ops", limits.pending_ops);
  require_not_negative("pending_bytes", limits.pending_bytes);
  const std::lock_guard lock(settings().mutex);
  settings().limits = limits;
  pending_limits.ops = limits.pending_ops;
  pending_limits.bytes = limits.pending_bytes;
}

}  // namespace sinter
