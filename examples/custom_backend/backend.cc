// The device: its memory, its queues, and what it declares.
#include <sinter/backend.h>
#include <sinter/error.h>

#include <cstdlib>
#include <cstring>
#include <exception>
#include <fstream>
#include <limits>
#include <utility>

#include "blas.h"

namespace blas {
namespace {

namespace st = sinter;

class ReachedFence final : public st::Fence {
 public:
  explicit ReachedFence(std::exception_ptr failure) { failure_ = std::move(failure); }

  [[nodiscard]] bool reached() const override { return true; }
  void wait() const override {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::exception_ptr failure_;
};

// It does each piece of work at once, which is the simplest way to keep them in order. OpenBLAS has its own threads.
class ImmediateQueue final : public st::Queue {
 public:
  void upload(st::Address destination, st::ByteView source) override {
    std::memcpy(destination.as<void>(), source.data(), source.size());
  }
  void download(std::span<std::byte> destination, st::Address source) override {
    std::memcpy(destination.data(), source.as<void>(), destination.size());
  }
  void call_on_host(std::function<void()> function) override {
    try {
      function();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();  // A failure belongs to the next fence.
    }
  }
  std::shared_ptr<const st::Fence> signal() override {
    return std::make_shared<ReachedFence>(std::exchange(failure_, nullptr));
  }

 private:
  std::exception_ptr failure_;
};

class Backend final : public st::Backend {
 public:
  [[nodiscard]] const st::DeviceProperties& properties() const override { return properties_; }

  [[nodiscard]] st::Capabilities capabilities() const override {
    return {.ops = st::OpSet().add(st::Op::kMatmul, {st::f32}).add(st::Op::kView, {st::f32}),
            .max_elements = std::numeric_limits<int>::max()};  // BLAS takes its sizes as ints.
  }

  std::optional<st::Address> allocate(std::int64_t bytes) override {
    void* memory = nullptr;
    if (posix_memalign(&memory, st::kBufferAlignment, static_cast<std::size_t>(bytes)) != 0) return std::nullopt;
    return st::Address{reinterpret_cast<std::uintptr_t>(memory)};
  }
  void free(st::Address address) override { std::free(address.as<void>()); }
  std::unique_ptr<st::Queue> make_queue() override { return std::make_unique<ImmediateQueue>(); }

  [[nodiscard]] std::optional<st::MemoryUsage> memory_usage() const override {
    std::optional<std::int64_t> total;
    std::ifstream table("/proc/meminfo");
    std::string key;
    std::string unit;
    for (std::int64_t kibibytes = 0; table >> key >> kibibytes && std::getline(table, unit);) {
      const std::int64_t bytes = kibibytes * 1024;
      if (key == "MemTotal:") total = bytes;
      if (key == "MemAvailable:" && total) return st::MemoryUsage{.free_bytes = bytes, .used_bytes = *total - bytes};
    }
    return std::nullopt;
  }

 private:
  // Nominal rates of a few cores. Measured ones would make plans differ from one run to the next.
  st::DeviceProperties properties_{.name = "OpenBLAS",
                                   .bytes_per_second = 2e10,
                                   .flops_per_second = 2e11,
                                   .matrix_flops_per_second = 2e11,
                                   .launch_seconds = 1e-6,
                                   .transfer_bytes_per_second = 1e10};
};

class Factory final : public st::BackendFactory {
 public:
  [[nodiscard]] std::string name() const override { return kBackendName; }
  [[nodiscard]] std::vector<st::FoundDevice> find_devices() const override { return {{.index = 0}}; }
  [[nodiscard]] std::unique_ptr<st::Backend> open(int index) const override {
    if (index != 0) throw st::Error(st::ErrorCode::kDeviceUnavailable, "OpenBLAS is one device");
    return std::make_unique<Backend>();
  }
};

}  // namespace

st::Device register_backend() {
  const st::DeviceKind kind = st::register_backend(std::make_shared<Factory>());
  register_kernels();
  return {kind, 0};
}

}  // namespace blas
