// Computes at ever-changing shapes for a while, and fails if a result is wrong or memory or the cache folder passes its
// bound: `soak SECONDS [tight|default]`. Tight limits are reached at once; the default ones may take an hour.
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <stdexcept>
#include <string>

#include "sinter/disk_cache.h"
#include "sinter/sinter.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/tensor/varied_work.h"

namespace sinter::test {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
// By then the compiler is loaded and each kind of work has run.
constexpr int kWarmUpRounds = 32;
constexpr int kRoundsPerThread = 16;
constexpr int kReports = 30;
// What a GPU's driver may keep on the host for a loaded kernel. lavapipe needs over 1 MiB.
constexpr std::int64_t kDriverBytesPerKernel = 2 * kMiB;

struct Setting {
  Limits limits;
  /// What the host's caches may grow by after the warm-up.
  std::int64_t host_bytes;
};

constexpr Setting kTight{
    {.memory_bytes = 32 * kMiB, .disk_cache_bytes = kMiB / 8, .cached_plans = 32, .cached_kernels = 128, .threads = 4},
    64 * kMiB};
constexpr Setting kDefault{{}, 256 * kMiB};

std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  if (!(std::ifstream("/proc/self/statm") >> mapped >> resident)) throw std::runtime_error("cannot read statm");
  return resident * sysconf(_SC_PAGESIZE);
}

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

void require_within(const std::string& what, std::int64_t bytes, std::int64_t bound) {
  if (bytes <= bound) return;
  throw std::runtime_error(what + " is " + std::to_string(bytes) + " bytes, over its bound of " +
                           std::to_string(bound));
}

class Soak {
 public:
  explicit Soak(const Setting& setting) : setting_(setting) {
    for (int i = 0; i < kWarmUpRounds; ++i) work_.run_round();
    warm_resident_ = resident_bytes();
  }

  // Each batch has a new thread, which takes over the last one's stream and tensors.
  void run_batch() {
    std::async(std::launch::async, [this] {
      for (int i = 0; i < kRoundsPerThread; ++i, ++rounds_) {
        work_.run_round();
        check_device();
      }
    }).get();
    require_within("the cache folder", folder_bytes(), limits().disk_cache_bytes);
#ifndef SINTER_SANITIZED  // A sanitizer keeps freed memory, and much of its own.
    require_within("the growth of resident memory", resident_bytes() - warm_resident_,
                   setting_.host_bytes + driver_bytes_ + (pool_is_on_host_ ? most_reserved_ : 0));
#endif
  }

  void report(double seconds) const {
    const Stats now = stats();
    const std::int64_t heap = heap_bytes() - (default_device() == Device::cpu() ? now.reserved_bytes : 0);
    std::cout << "seconds=" << static_cast<int>(seconds) << " rounds=" << rounds_ << " plans=" << now.plans_built
              << " kernels=" << now.kernels_compiled << " resident_MiB=" << resident_bytes() / kMiB
              << " warm_MiB=" << warm_resident_ / kMiB << " heap_KiB=" << heap / 1024
              << " reserved_MiB=" << now.reserved_bytes / kMiB << " most_reserved_MiB=" << most_reserved_ / kMiB
              << " peak_live_MiB=" << now.peak_bytes / kMiB << " disk_KiB=" << folder_bytes() / 1024 << '\n'
              << std::flush;
  }

 private:
  void check_device() {
    const Stats now = stats();
    most_reserved_ = std::max(most_reserved_, now.reserved_bytes);
    const std::int64_t unlimited = now.peak_bytes + std::max(1024 * kMiB, now.peak_bytes) + (2 * kMiB);
    require_within("reserved device memory", now.reserved_bytes,
                   limits().memory_bytes != 0 ? limits().memory_bytes : unlimited);
    require_within("live device memory", now.live_bytes, VariedWork::kMostHeldBytes);
  }

  [[nodiscard]] std::int64_t folder_bytes() const {
    std::int64_t bytes = 0;
    for (const auto& file : folder_.files()) bytes += static_cast<std::int64_t>(std::filesystem::file_size(file));
    return std::max(bytes, disk_cache_usage().bytes);
  }

  Setting setting_;
  ScopedLimits limits_{setting_.limits};
  ScopedCacheDir folder_;
  VariedWork work_{/*seed=*/1};
  bool pool_is_on_host_ = default_device() == Device::cpu() || properties(default_device()).is_software;
  std::int64_t driver_bytes_ = default_device() == Device::cpu() ? 0 : limits().cached_kernels * kDriverBytesPerKernel;
  std::int64_t warm_resident_ = 0;
  std::int64_t most_reserved_ = 0;
  std::int64_t rounds_ = 0;
};

void soak(const Setting& setting, double duration) {
  Soak soak(setting);
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); };
  for (int report = 1; report <= kReports; ++report) {
    if (elapsed() >= duration * report / kReports) continue;
    while (elapsed() < duration * report / kReports) soak.run_batch();
    soak.report(elapsed());
  }
}

}  // namespace
}  // namespace sinter::test

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 0;
  const std::string_view limits = argc > 2 ? argv[2] : "tight";
  if (!(seconds > 0) || argc > 3 || (limits != "tight" && limits != "default")) {
    std::cerr << "usage: soak SECONDS [tight|default]\n";
    return 2;
  }
  try {
    sinter::test::soak(limits == "tight" ? sinter::test::kTight : sinter::test::kDefault, seconds);
  } catch (const std::exception& error) {
    std::cerr << "soak: " << error.what() << '\n';
    return 1;
  }
  std::cout << "within bounds\n";
}
