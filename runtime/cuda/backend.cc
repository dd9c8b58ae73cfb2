// The CUDA backend: finding devices, their limits and rates, and their memory.
#include "runtime/cuda/backend.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/foreign.h"
#include "runtime/cuda/kernel.h"
#include "runtime/cuda/queue.h"
#include "sinter/error.h"

namespace sinter::cuda {
namespace {

/// Capabilities are written as in "sm_80", which is the first with bf16 matrix instructions and cp.async.
constexpr int kOldestCapability = 80;
constexpr int kWarpSize = 32;
/// From the end of one small kernel to the end of the next in the same stream.
constexpr double kLaunchSeconds = 2.5e-6;

/// What one multiprocessor does in a cycle, a multiply-add counting as two.
struct CycleRates {
  double flops;
  double matrix_flops;
};

/// The driver does not report these. They are the data sheets' dense rates over multiprocessors and clock.
CycleRates cycle_rates(int capability) {
  switch (capability) {
    case 80:
      return {.flops = 128, .matrix_flops = 2048};
    case 90:
      return {.flops = 256, .matrix_flops = 4096};
    case 100:
    case 103:
      return {.flops = 256, .matrix_flops = 8192};
    default:
      return {.flops = 256, .matrix_flops = 1024};
  }
}

int device_count() {
  int count = 0;
  driver().device_count(&count);
  return count;
}

DeviceHandle device_at(int index) {
  DeviceHandle device = 0;
  driver().get_device(&device, index);
  return device;
}

int attribute(DeviceHandle device, DeviceAttribute which) {
  int value = 0;
  driver().device_attribute(&value, which, device);
  return value;
}

int capability_of(DeviceHandle device) {
  return 10 * attribute(device, DeviceAttribute::kCapabilityMajor) +
         attribute(device, DeviceAttribute::kCapabilityMinor);
}

std::string name_of(DeviceHandle device) {
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size() - 1, device);
  return name.data();
}

DeviceProperties describe(DeviceHandle device) {
  const int capability = capability_of(device);
  const int multiprocessors = attribute(device, DeviceAttribute::kMultiprocessors);
  const double cycles_per_second = 1e3 * attribute(device, DeviceAttribute::kClockKilohertz) * multiprocessors;
  // Memory transfers on both edges of its clock.
  const double transfers_per_second = 2e3 * attribute(device, DeviceAttribute::kMemoryClockKilohertz);
  const CycleRates rates = cycle_rates(capability);
  return {.name = name_of(device),
          .target = {.kind = DeviceKind::kCuda,
                     .architecture = absl::StrCat("sm_", capability),
                     .subgroup_size = kWarpSize},
          .compute_units = multiprocessors,
          .max_workgroup_size = attribute(device, DeviceAttribute::kMaxThreadsPerBlock),
          .max_shared_bytes = attribute(device, DeviceAttribute::kMaxSharedBytesOptIn),
          .bytes_per_second = transfers_per_second * attribute(device, DeviceAttribute::kMemoryBusBits) / 8,
          .flops_per_second = cycles_per_second * rates.flops,
          .matrix_flops_per_second = cycles_per_second * rates.matrix_flops,
          .launch_seconds = kLaunchSeconds};
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(DeviceHandle device, ContextHandle adopted)
      : properties_(describe(device)), context_(device, adopted), events_(context_) {}

  ~CudaBackend() override {
    const ContextScope scope(context_);
    for (void* memory : mapped_) driver().free_host.unchecked(memory);
  }

  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] Capabilities capabilities() const override {
    return {.ops = OpSet::everything(),
            .runs_generated_kernels = true,
            .native_bf16 = true,
            .quantized_formats = all_quantized_formats()};
  }

  [[nodiscard]] std::optional<MemoryUsage> memory_usage() const override {
    const ContextScope scope(context_);
    std::size_t free = 0;
    std::size_t total = 0;
    if (driver().memory_info.unchecked(&free, &total) != Status::kSuccess) return std::nullopt;
    return MemoryUsage{static_cast<std::int64_t>(free), static_cast<std::int64_t>(total - free)};
  }

  std::optional<Address> allocate(std::int64_t bytes) override {
    const ContextScope scope(context_);
    Address address;
    const Status status = driver().allocate.unchecked(&address.value, std::max<std::int64_t>(bytes, 1));
    if (status == Status::kOutOfMemory) return std::nullopt;
    if (status != Status::kSuccess) fail(status, absl::StrCat("allocating ", bytes, " bytes"));
    return address;
  }

  void free(Address address) override {
    const ContextScope scope(context_);
    driver().free.unchecked(address.value);
  }

  MappedMemory allocate_mapped(std::int64_t bytes) override {
    const ContextScope scope(context_);
    const std::scoped_lock lock(mutex_);
    MappedMemory memory;
    driver().allocate_host(&memory.host, std::max<std::int64_t>(bytes, 1), kHostAllocDeviceMap);
    mapped_.push_back(memory.host);
    std::memset(memory.host, 0, bytes);
    driver().host_device_pointer(&memory.device.value, memory.host, 0);
    return memory;
  }

  void check_borrowable(Address start, std::int64_t bytes) const override { check_memory(context_, start, bytes); }

  void wait_for_borrowers() const noexcept override {
    const ContextScope scope(context_);
    driver().synchronize_context.unchecked();
  }

  KernelBinary finalize(KernelBinary binary) override {
    binary.code = assemble(context_, binary);
    return binary;
  }

  std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) override {
    return std::make_unique<ModuleKernel>(context_, binary);
  }

  std::unique_ptr<Queue> make_queue() override { return cuda::make_queue(context_, events_); }

 private:
  DeviceProperties properties_;
  Context context_;
  EventPool events_;
  std::mutex mutex_;
  std::vector<void*> mapped_;
};

}  // namespace

std::vector<FoundDevice> list_devices() {
  std::vector<FoundDevice> usable;
  for (int index = 0; index < device_count(); ++index) {
    if (capability_of(device_at(index)) >= kOldestCapability) usable.push_back({.index = index});
  }
  return usable;
}

std::unique_ptr<Backend> open_backend(int index, ContextHandle adopted) {
  if (index < 0 || index >= device_count()) {
    throw Error(ErrorCode::kDeviceUnavailable, absl::StrCat("the number of CUDA devices is ", device_count()));
  }
  const DeviceHandle device = device_at(index);
  if (const int capability = capability_of(device); capability < kOldestCapability) {
    throw Error(ErrorCode::kDeviceUnavailable, absl::StrCat(name_of(device), " is sm_", capability,
                                                            ", and Sinter needs sm_", kOldestCapability, " or later"));
  }
  return std::make_unique<CudaBackend>(device, adopted);
}

int ordinal_of(ContextHandle context) {
  const DeviceHandle device = device_of(context);
  int index = 0;
  while (device_at(index) != device) ++index;
  return index;
}

ContextHandle context_of(const Backend& backend) { return static_cast<const CudaBackend&>(backend).context().handle(); }

}  // namespace sinter::cuda
