// What else goes on while kernels compile. A device of this file's own holds them up half-way.
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>

#include "gmock/gmock.h"
#include "runtime/device_context.h"
#include "sinter/sinter.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/tensor/forwarding_backend.h"

namespace sinter::test {
namespace {

using testing::ElementsAre;

// Only a test that fails waits this long.
constexpr std::chrono::seconds kPatience{60};

/// The CPU, with a gate that each compiled kernel passes before it is loaded.
class GatedBackend final : public ForwardingBackend {
 public:
  void set_open(bool open) {
    const std::lock_guard lock(mutex_);
    open_ = open;
    changed_.notify_all();
  }
  /// Whether that many kernels come to wait at the gate together.
  bool gathers(int count) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, kPatience, [&] { return waiting_ == count; });
  }

  KernelBinary finalize(KernelBinary binary) override {
    std::unique_lock lock(mutex_);
    ++waiting_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return open_; });
    --waiting_;
    return binary;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool open_ = true;
  int waiting_ = 0;
};

TEST(Compiling, APlansKernelsCompileTogetherWhileAnotherThreadReplaysAndPlans) {
  const ScopedLimits scope({.disk_cache_bytes = 0, .threads = 3});
  const Device device{DeviceKind::kCpu, 1};
  GatedBackend* gate = nullptr;
  DeviceContext::open(device, [&] {
    auto backend = std::make_unique<GatedBackend>();
    gate = backend.get();
    return backend;
  });
  if (gate == nullptr) GTEST_SKIP() << "the device has its kernels from an earlier run in this process";
  const Tensor x = tensor(std::vector{1, 2, 3}, {3}, device);
  const Tensor y = tensor(std::vector{1, 2, 3, 4, 5}, {5}, device);
  eval(x + x).wait();

  gate->set_open(false);
  auto compiler =
      std::async(std::launch::async, [&] { return (~fusion_barrier(fusion_barrier(-x) * x)).to_vector<int>(); });
  EXPECT_TRUE(gate->gathers(3));
  // The second sum needs a new plan, but no new kernel.
  auto replayer =
      std::async(std::launch::async, [&] { return std::pair((x + x).to_vector<int>(), (y + y).to_vector<int>()); });
  EXPECT_EQ(replayer.wait_for(kPatience), std::future_status::ready);
  gate->set_open(true);
  EXPECT_THAT(replayer.get(), testing::Pair(ElementsAre(2, 4, 6), ElementsAre(2, 4, 6, 8, 10)));
  EXPECT_THAT(compiler.get(), ElementsAre(0, 3, 8));
}

}  // namespace
}  // namespace sinter::test
