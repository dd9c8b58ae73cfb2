// Running out of device memory: what is given up first, what the error says, and what is left afterwards.
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "runtime/device_context.h"
#include "sinter/sinter.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/runtime/throws.h"
#include "tests/tensor/forwarding_backend.h"

namespace sinter::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::int64_t kMiB = 1 << 20;

Tensor filled(std::int64_t bytes, float value, std::optional<Device> device = {}) {
  return tensor(std::vector<float>(bytes / 4, value), {bytes / 4}, device);
}

bool is_all(const Tensor& x, float value) { return std::ranges::count(x.to_vector<float>(), value) == x.size(); }

std::int64_t launches() { return stats().kernels_launched; }

class OutOfMemory : public testing::Test {
 protected:
  // This also empties the pool of what earlier tests have left.
  OutOfMemory() {
    EXPECT_THAT([] { filled(9 * kMiB, 0); }, throws(ErrorCode::kOutOfMemory));
  }

  // With weights of 1 MiB, of which a repacked copy is kept.
  static Tensor weights() { return reshape(filled(kMiB, 1), {256, 256, 4}); }
  static bool convolves(const Tensor& w) { return is_all(conv1d(reshape(filled(8192, 1), {1, 256, 8}), w), 1024); }

  ScopedLimits limits_{{.memory_bytes = 8 * kMiB}};
};

TEST_F(OutOfMemory, TheErrorHasTheSizesAndEveryTensorStaysUsable) {
  const Tensor stored = filled(3 * kMiB, 1);
  Tensor ballast = filled(3 * kMiB, 0);
  const Tensor held = stored * 2;
  const Tensor result = held + 1;
  const auto has_the_sizes = fails(
      ErrorCode::kOutOfMemory, AllOf(HasSubstr("cannot allocate 3145728 bytes on " + properties(stored.device()).name),
                                     HasSubstr("6291456 bytes are in use"), HasSubstr("memory_bytes is 8388608")));
  EXPECT_THAT([&] { eval(result); }, has_the_sizes);
  EXPECT_THAT([&] { return held.to_vector<float>(); }, has_the_sizes);
  EXPECT_THAT([] { filled(3 * kMiB, 0); }, has_the_sizes);
  EXPECT_TRUE(is_all(stored, 1));
  ballast = {};
  EXPECT_TRUE(is_all(result, 3));
  const ScopedLimits more({.memory_bytes = 9 * kMiB});
  EXPECT_TRUE(is_all(held, 2));
}

TEST_F(OutOfMemory, AnInputThatWouldBeOverwrittenIsIntact) {
  Tensor x = filled(3 * kMiB, 1);
  const Tensor large = broadcast_to(filled(4, 1), {6 * kMiB / 4}) * 2;
  x = x + 1;
  EXPECT_THAT([&] { eval({x, large}); }, throws(ErrorCode::kOutOfMemory));
  EXPECT_TRUE(is_all(x, 2));
  x = {};
  EXPECT_TRUE(is_all(large, 2));
}

TEST_F(OutOfMemory, ACompiledFunctionLeavesItsMovedArgumentsForTheNextCall) {
  const auto step = compile([](const Tensor& x) { return std::pair(x + 1, x * 5); });
  for (const bool is_pending : {false, true}) {
    std::vector<Tensor> x = {is_pending ? filled(3 * kMiB, 1) * 2 : filled(3 * kMiB, 2)};
    Tensor ballast = filled(3 * kMiB, 0);
    EXPECT_THAT([&] { step(std::move(x[0])); }, throws(ErrorCode::kOutOfMemory, "3145728 bytes"));
    EXPECT_TRUE(is_all(x[0], 2));
    ballast = {};
    const auto [sum, product] = step(std::move(x[0]));
    EXPECT_TRUE(is_all(sum, 3));
    EXPECT_TRUE(is_all(product, 10));
  }
}

TEST_F(OutOfMemory, WhatAnotherThreadHasDroppedIsFreedOnceItsWorkIsDone) {
  std::promise<Tensor> total;
  std::promise<void> may_end;
  const std::jthread other([&] {
    const Tensor sum_of_all = sum(fusion_barrier(broadcast_to(filled(4, 1), {6 * kMiB / 4}) * 2));
    eval(sum_of_all);
    total.set_value(sum_of_all);
    may_end.get_future().wait();
  });
  const Tensor result = total.get_future().get();
  EXPECT_TRUE(is_all(filled(7 * kMiB, 3), 3));
  may_end.set_value();
  EXPECT_EQ(result.item<float>(), 3 * kMiB);
}

TEST_F(OutOfMemory, KeptCopiesAreGivenUpLastAndMadeAgain) {
  const Tensor w = weights();
  const auto launches_to_convolve = [&] {
    const std::int64_t before = launches();
    EXPECT_TRUE(convolves(w));
    return launches() - before;
  };
  const std::int64_t with_repacking = launches_to_convolve();
  filled(4 * kMiB, 0);
  filled(5 * kMiB, 0);
  EXPECT_EQ(launches_to_convolve(), with_repacking - 1);
  EXPECT_TRUE(is_all(filled(7 * kMiB, 3), 3));
  EXPECT_EQ(launches_to_convolve(), with_repacking);
  EXPECT_EQ(launches_to_convolve(), with_repacking - 1);
}

TEST_F(OutOfMemory, ThreadsMayUseACopyThatAnotherKeepsGivingUp) {
  const Tensor w = weights();
  const auto convolve = [&] {
    for (int i = 0; i < 20; ++i) EXPECT_TRUE(convolves(w));
  };
  const std::array threads = {std::async(std::launch::async, convolve), std::async(std::launch::async, convolve)};
  const Tensor too_large = broadcast_to(filled(4, 1), {9 * kMiB / 4}) * 2;
  for (const std::future<void>& thread : threads) {
    do {
      EXPECT_THAT([&] { eval(too_large); }, throws(ErrorCode::kOutOfMemory));
    } while (thread.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready);
  }
}

/// A device of 8 MiB, which loads a kernel only while 2 MiB are free.
class SmallBackend final : public ForwardingBackend {
 public:
  std::optional<Address> allocate(std::int64_t bytes) override {
    const std::lock_guard lock(mutex_);
    const std::optional<Address> start = bytes <= free_bytes_ ? ForwardingBackend::allocate(bytes) : std::nullopt;
    if (start) free_bytes_ -= sizes_[start->value] = bytes;
    return start;
  }
  void free(Address address) override {
    const std::lock_guard lock(mutex_);
    free_bytes_ += sizes_.at(address.value);
    ForwardingBackend::free(address);
  }
  std::unique_ptr<LoadedKernel> load(const KernelBinary& binary) override {
    const std::lock_guard lock(mutex_);
    if (free_bytes_ < 2 * kMiB) throw Error(ErrorCode::kOutOfMemory, "no room for a kernel");
    return ForwardingBackend::load(binary);
  }

 private:
  std::mutex mutex_;
  std::int64_t free_bytes_ = 8 * kMiB;
  std::map<std::uint64_t, std::int64_t> sizes_;
};

TEST(AFullDevice, GetsThePoolsMemoryBackForTensorsAndForKernels) {
  const Device device{DeviceKind::kCpu, 1};
  DeviceContext::open(device, [] { return std::make_unique<SmallBackend>(); });
  for (const std::int64_t mebibytes : {5, 6, 8}) EXPECT_TRUE(is_all(filled(mebibytes * kMiB, 1, device), 1));
  EXPECT_THAT([&] { filled(9 * kMiB, 1, device); }, throws(ErrorCode::kOutOfMemory, "allocate 9437184 bytes"));

  const Tensor result = filled(4, 1, device) + 1;
  Tensor ballast = filled(7 * kMiB, 0, device);
  EXPECT_THAT([&] { eval(result); }, throws(ErrorCode::kOutOfMemory, "no room for a kernel"));
  ballast = {};
  EXPECT_EQ(result.item<float>(), 2);
}

}  // namespace
}  // namespace sinter::test
