// The CPU backend: what the host's cores can do, and its memory.
#include "runtime/cpu/backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <list>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "runtime/alignment.h"
#include "runtime/cpu/kernel.h"
#include "runtime/cpu/queue.h"
#include "runtime/cpu/thread_pool.h"
#include "sinter/error.h"

namespace sinter {
namespace {

std::atomic<int> thread_limit = 0;

}  // namespace

void set_cpu_threads(int threads) {
  if (threads < 0) {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("the number of CPU threads cannot be ", threads));
  }
  thread_limit = threads;
}

namespace cpu {
namespace {

/// A transparent huge page on x86-64, and on AArch64 with 4 KiB pages.
constexpr std::uint64_t kHugePageBytes = std::uint64_t{2} << 20;

// Nominal rates, for a server core of the last ten years. Measured ones would make plans differ between runs.
constexpr double kCyclesPerSecond = 2.5e9;
constexpr double kFlopsPerLaneCycle = 4;  // Two multiply-add units.
constexpr double kCoreBytesPerSecond = 10e9;
constexpr double kSocketBytesPerSecond = 100e9;
constexpr double kLaunchSeconds = 2e-6;
/// Scratch is for tiles that should stay in a core's second-level cache.
constexpr std::int64_t kScratchBytes = std::int64_t{1} << 20;

Target host_target() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4")) return {.architecture = "x86-64-v4", .vector_bytes = 64};
  if (__builtin_cpu_supports("x86-64-v3")) return {.architecture = "x86-64-v3", .vector_bytes = 32};
  return {.architecture = __builtin_cpu_supports("x86-64-v2") ? "x86-64-v2" : "x86-64"};
#else
  return {.architecture = "generic"};
#endif
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

DeviceProperties describe_host(int threads) {
  const Target target = host_target();
  const double lanes = static_cast<double>(target.vector_bytes) / sizeof(float);
  const double flops = threads * lanes * kFlopsPerLaneCycle * kCyclesPerSecond;
  return {.name = processor_name(),
          .target = target,
          .compute_units = threads,
          .max_shared_bytes = kScratchBytes,
          .bytes_per_second = std::min(threads * kCoreBytesPerSecond, kSocketBytesPerSecond),
          .flops_per_second = flops,
          .matrix_flops_per_second = flops,
          .launch_seconds = kLaunchSeconds,
          .transfer_bytes_per_second = kCoreBytesPerSecond};
}

class CpuBackend final : public Backend {
 public:
  CpuBackend() : pool_(thread_limit), properties_(describe_host(pool_.threads())) {}

  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] Capabilities capabilities() const override {
    return {.ops = OpSet::everything(), .runs_generated_kernels = true, .quantized_formats = all_quantized_formats()};
  }

  std::optional<Address> allocate(std::int64_t bytes) override {
    const std::uint64_t size = align_to(std::max<std::int64_t>(bytes, 1), kBufferAlignment);
    const bool huge = size >= kHugePageBytes;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? kHugePageBytes : kBufferAlignment, size) != 0) return std::nullopt;
    if (huge) madvise(memory, size - size % kHugePageBytes, MADV_HUGEPAGE);  // A refusal only costs speed.
    return Address{reinterpret_cast<std::uintptr_t>(memory)};
  }

  void free(Address address) override { std::free(address.as<void>()); }

  MappedMemory allocate_mapped(std::int64_t bytes) override {
    const std::scoped_lock lock(mutex_);
    const Bytes& memory = mapped_.emplace_back(bytes + kBufferAlignment);
    const Address start{align_to(reinterpret_cast<std::uintptr_t>(memory.data()), kBufferAlignment)};
    return {.host = start.as<void>(), .device = start};
  }

  // The host has no register of its memory to consult.
  void check_borrowable(Address /*start*/, std::int64_t /*bytes*/) const override {}

  std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) override {
    return std::make_unique<MappedKernel>(binary);
  }

  std::unique_ptr<Queue> make_queue() override { return cpu::make_queue(pool_); }

 private:
  ThreadPool pool_;
  DeviceProperties properties_;
  std::mutex mutex_;
  std::list<Bytes> mapped_;
};

}  // namespace

std::vector<FoundDevice> list_devices() { return {{.index = 0}}; }

std::unique_ptr<Backend> open_backend(int index) {
  if (index != 0) throw Error(ErrorCode::kDeviceUnavailable, "the CPU is one device");
  return std::make_unique<CpuBackend>();
}

}  // namespace cpu
}  // namespace sinter
