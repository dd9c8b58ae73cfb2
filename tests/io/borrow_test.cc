// Tensors over the host's memory, and results written to it. `cuda_interop_test.cc` does the same for CUDA's.
#include "sinter/borrow.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "sinter/sinter.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/runtime/throws.h"

namespace sinter {
namespace {

using test::throws;
using testing::Each;
using testing::ElementsAre;

Tensor over(const std::vector<float>& values, Release release = {}) {
  return borrow(values.data(), values.size() * sizeof(float), {std::ssize(values)}, f32, Device::cpu(),
                std::move(release));
}

Event write_to(std::span<float> destination, Tensor x) {
  return eval_into(std::move(x), destination.data(), destination.size_bytes());
}

std::vector<float> counting(std::size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

// Memory between two pages that cannot be touched, so that a stray access ends the test.
class FencedMemory {
 public:
  FencedMemory() : pages_(static_cast<std::byte*>(mmap(nullptr, kBytes + 2 * page(), PROT_NONE, kFlags, -1, 0))) {
    allow(PROT_READ | PROT_WRITE);
  }
  ~FencedMemory() { munmap(pages_, kBytes + 2 * page()); }
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;

  void allow(int access) const { EXPECT_EQ(mprotect(pages_ + page(), kBytes, access), 0); }
  // Room for the elements of `x`, against one fence or the other.
  [[nodiscard]] std::span<std::byte> room_for(const Tensor& x, bool at_end) const {
    const std::size_t bytes = x.size() * item_size(x.dtype());
    return {pages_ + page() + (at_end ? kBytes - bytes : 0), bytes};
  }

 private:
  static constexpr std::size_t kBytes = std::size_t{64} << 10;
  static constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
  static std::size_t page() { return sysconf(_SC_PAGESIZE); }

  std::byte* pages_;
};

TEST(Borrow, TakesNoCopyAndNoMemory) {
  const std::vector<float> values = counting(6);
  const Stats before = stats();
  const Tensor x = reshape(over(values), {2, 3});
  EXPECT_EQ(lend(x).memory.data, values.data());
  EXPECT_EQ(stats().kernels_launched, before.kernels_launched);
  EXPECT_EQ(stats().live_bytes, before.live_bytes);
  EXPECT_THAT(sum(x, 1).to_vector<float>(), ElementsAre(3, 12));
}

TEST(Borrow, FollowsStridesOfAnySign) {
  const std::vector<float> values = counting(12);
  const auto read = [&](int start, const Shape& shape, const Strides& strides) {
    return borrow({.data = &values[start], .shape = shape, .strides = strides}).to_vector<float>();
  };
  EXPECT_THAT(read(0, {3, 2}, {1, 3}), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(read(1, {2, 2}, {5, 2}), ElementsAre(1, 3, 6, 8));
  EXPECT_THAT(read(9, {2, 3}, {-4, 1}), ElementsAre(9, 10, 11, 5, 6, 7));
  EXPECT_THAT(read(2, {2, 3}, {0, -1}), ElementsAre(2, 1, 0, 2, 1, 0));
  EXPECT_THAT(read(0, {3, 2}, {1, 1}), ElementsAre(0, 1, 1, 2, 2, 3));
  EXPECT_THAT(read(4, {1, 2}, {INT64_MIN, 1}), ElementsAre(4, 5));
  EXPECT_THAT(read(7, {}, {}), ElementsAre(7));
}

// The sizes are odd, so the elements that end at a fence start at no vector's boundary, and u8's at an odd address.
TEST(Borrow, KernelsOnlyReadItAndStayInsideItAndTheDestination) {
  using Function = std::function<Tensor(Tensor)>;
  const std::vector<std::pair<DType, Function>> cases{
      {u8, [](Tensor x) { return std::move(x) + 1; }},
      {bf16, [](Tensor x) { return flip(std::move(x), 1) * 2; }},
      {f32, [](Tensor x) { return std::move(x) + 1; }},
      {f32, [](Tensor x) { return softmax(std::move(x), 1); }},
      {f64, [](Tensor x) { return sum(std::move(x), 0); }},
      {f32, [](const Tensor& x) { return matmul(x, x); }},
      {i32, [](Tensor x) { return cumsum(std::move(x), 1); }},
      {i16, [](Tensor x) { return sort(std::move(x), 0); }},
      {f32,
       [](Tensor x) { return conv2d(reshape(std::move(x), {1, 1, 37, 37}), ones({2, 1, 3, 3}), {}, {.padding = 1}); }},
      {f32, [](Tensor x) { return slice_update(std::move(x), 0, 36, ones({1, 37})); }},
  };
  const FencedMemory inputs;
  const FencedMemory outputs;
  for (const auto& [dtype, function] : cases) {
    const Tensor own = astype(reshape(remainder(arange(37 * 37), 11), {37, 37}), dtype);
    eval(own);
    const Tensor expected = function(own);
    for (const bool at_end : {false, true}) {
      const std::span<std::byte> input = inputs.room_for(own, at_end);
      const std::span<std::byte> output = outputs.room_for(expected, at_end);
      inputs.allow(PROT_READ | PROT_WRITE);
      own.read(dtype, input);
      inputs.allow(PROT_READ);
      const auto compute = [&] {
        return function(borrow(input.data(), input.size(), own.shape(), dtype, Device::cpu()));
      };

      // The input is dead by now, so a plan would overwrite it if it were Sinter's.
      const Tensor result = compute();
      EXPECT_EQ(result.to_vector<double>(), expected.to_vector<double>()) << dtype;
      Tensor again = compute();
      eval_into(std::move(again), output.data(), output.size()).wait();
      EXPECT_EQ(tensor(output, expected.shape(), expected.dtype()).to_vector<double>(), expected.to_vector<double>())
          << dtype;
    }
  }
}

TEST(Borrow, IsReleasedOnceWhenNothingNeedsIt) {
  const std::vector<float> values = counting(4);
  int releases = 0;
  Tensor x = over(values, [&] { ++releases; });
  Tensor pending = x + 1;
  LentMemory lent = lend(x);
  x = Tensor();
  synchronize();
  EXPECT_EQ(releases, 0);
  EXPECT_THAT(pending.to_vector<float>(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(releases, 0);
  lent = {};
  EXPECT_EQ(releases, 1);
  pending = Tensor();
  synchronize();
  EXPECT_EQ(releases, 1);
}

// Each release spoils its memory, so one that came early would show in a result.
TEST(Borrow, IsReleasedOnlyAfterItsWorkOnAnyThread) {
  constexpr int kRounds = 50;
  constexpr int kCount = 1 << 16;
  std::atomic<int> releases = 0;
  std::vector<std::vector<float>> all_frames(2 * kRounds, std::vector<float>(kCount, 1));
  const auto work = [&](std::span<std::vector<float>> frames) {
    std::vector<Tensor> totals;
    for (std::vector<float>& frame : frames) {
      totals.push_back(sum(over(frame, [&] {
        std::ranges::fill(frame, -1);
        ++releases;
      })));
      eval(totals.back());
    }
    synchronize();
    for (const Tensor& total : totals) EXPECT_EQ(total.item<float>(), kCount);
  };
  std::thread other(work, std::span(all_frames).first(kRounds));
  work(std::span(all_frames).last(kRounds));
  other.join();
  EXPECT_EQ(releases, 2 * kRounds);
}

TEST(Borrow, AReleaseMayUseTensorsAndThrow) {
  const std::vector<float> values = counting(4);
  float seen = 0;
  const Tensor y = over(values,
                        [&] {
                          seen = (tensor({2.0F}) + 1).item<float>();
                          throw std::runtime_error("dropped");
                        }) +
                   1;
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(seen, 3);
}

TEST(Borrow, ALoopThatNeverReadsGivesItsMemoryBack) {
  Limits small = limits();
  small.pending_bytes = 64 << 10;
  const test::ScopedLimits scope(small);
  const std::vector<float> frame(4096, 1);
  int releases = 0;
  Tensor total = zeros({4096});
  for (int i = 0; i < 40; ++i) {
    total = std::move(total) + over(frame, [&] { ++releases; });
  }
  synchronize();
  EXPECT_GE(releases, 30);
  EXPECT_THAT(total.to_vector<float>(), Each(40));
  EXPECT_EQ(releases, 40);
}

TEST(Borrow, EmptyTensorsNeedNoMemory) {
  int releases = 0;
  const Tensor x = borrow(nullptr, 0, {2, 0}, i16, Device::cpu(), [&] { ++releases; });
  EXPECT_EQ(releases, 1);
  EXPECT_EQ(x.shape(), (Shape{2, 0}));
  EXPECT_EQ(x.dtype(), i16);
  EXPECT_TRUE(eval_into(x, nullptr, 0).done());
  EXPECT_EQ(lend(x).memory.data, nullptr);
}

TEST(Borrow, RefusesBadMemoryAndDoesNotReleaseIt) {
  std::vector<float> values = counting(4);
  char* const data = reinterpret_cast<char*>(values.data());
  const Release never = [] { ADD_FAILURE() << "released"; };
  const auto expect_refused = [&](const StridedMemory& memory, ErrorCode code, const char* cause) {
    EXPECT_THAT([&] { borrow(memory, never); }, throws(code, cause));
  };
  expect_refused({.shape = {2}}, ErrorCode::kInvalidArgument, "borrow: the address is null");
  expect_refused({.data = data, .dtype = static_cast<DType>(200)}, ErrorCode::kInvalidArgument, "200 is not a dtype");
  expect_refused({.data = data + 2, .shape = {2}}, ErrorCode::kInvalidArgument, "not a multiple of 4");
  expect_refused({.data = data, .shape = {-2}}, ErrorCode::kInvalidArgument, "negative extent");
  expect_refused({.data = data, .shape = {2, 2}, .strides = {1}}, ErrorCode::kShapeMismatch, "differ in length");
  expect_refused({.data = data, .shape = {3}, .strides = {INT64_MIN}}, ErrorCode::kInvalidArgument,
                 "fits in no memory");
  expect_refused({.data = data, .shape = {2}, .device = Device::vulkan()}, ErrorCode::kUnsupported, "Vulkan");
  EXPECT_THAT([&] { borrow(data, 12, {4}, f32, Device::cpu(), never); },
              throws(ErrorCode::kShapeMismatch, "needs 16 bytes, and the memory has 12"));

  EXPECT_THAT([&] { eval_into(ones({5}), data, 16); },
              throws(ErrorCode::kShapeMismatch, "eval_into: f32 of shape (5)"));
  EXPECT_THAT([&] { eval_into(ones({2}), data + 1, 8); }, throws(ErrorCode::kInvalidArgument, "not a multiple of 4"));
  EXPECT_THAT([&] { eval_into(ones({2}), nullptr, 8); }, throws(ErrorCode::kInvalidArgument, "null"));
  EXPECT_THAT([&] { eval_into(Tensor(), data, 8); }, throws(ErrorCode::kInvalidArgument, "undefined"));
  EXPECT_EQ(values, counting(4));
}

TEST(EvalInto, HasTheKernelWriteTheDestinationItself) {
  const std::vector<float> input = counting(1000);
  std::vector<float> output(1000);
  synchronize();
  reset_peak_bytes();
  const Stats before = stats();
  write_to(output, over(input) * 2 + 1).wait();
  EXPECT_EQ(stats().kernels_launched, before.kernels_launched + 1);
  EXPECT_EQ(stats().peak_bytes, before.live_bytes);
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(output[i], 2 * i + 1);
}

TEST(EvalInto, LeavesNoTensorThatDependsOnTheDestination) {
  const Tensor stored = tensor({1.0F, 2.0F, 3.0F});
  const Tensor pending = stored * 2;
  std::vector<float> output(3);
  // The second time, `pending` is stored for later uses as well.
  for (const Tensor& x : {pending, pending, stored, flip(stored), ones({3})}) {
    write_to(output, x).wait();
    const std::vector<float> written = output;
    std::ranges::fill(output, -1);
    EXPECT_EQ(written, x.to_vector<float>());
  }
  const Tensor once = stored + 1;
  for (int round = 0; round < 3; ++round) {
    write_to(output, once).wait();
    EXPECT_THAT(output, ElementsAre(2, 3, 4));
    std::ranges::fill(output, -1);
  }
  EXPECT_THAT(once.to_vector<float>(), ElementsAre(2, 3, 4));
}

TEST(EvalInto, GetsAllOfAResultThatWouldHaveReusedAnInput) {
  std::vector<float> output(4);
  Tensor updated = slice_update(tensor(counting(4)), 0, 1, tensor({9.0F}));
  write_to(output, std::move(updated)).wait();
  EXPECT_THAT(output, ElementsAre(0, 9, 2, 3));
}

TEST(EvalInto, MayOverwriteWhatTheResultIsComputedFrom) {
  constexpr int kCount = 100'000;  // A small case would fit one vector, and hide the race.
  std::vector<float> values = counting(kCount);
  write_to(values, flip(over(values)) + 1).wait();
  for (int i = 0; i < kCount; ++i) ASSERT_EQ(values[i], kCount - i);

  values = counting(kCount);
  write_to(values, over(values)).wait();
  EXPECT_EQ(values, counting(kCount));

  const Tensor head = borrow({.data = values.data(), .shape = {kCount - 1}});
  write_to(std::span(values).subspan(1), head).wait();
  for (int i = 1; i < kCount; ++i) ASSERT_EQ(values[i], i - 1);
}

TEST(EvalInto, ReportsAFailureThroughItsEvent) {
  std::vector<float> output(1);
  const Tensor bad = take(tensor({1.0F}), tensor({5}));
  EXPECT_THAT([&] { write_to(output, bad).wait(); }, throws(ErrorCode::kIndexOutOfRange));
  eval(bad);
  EXPECT_THAT([&] { write_to(output, bad).wait(); }, throws(ErrorCode::kIndexOutOfRange));
  EXPECT_THAT([&] { lend(bad); }, throws(ErrorCode::kIndexOutOfRange));
}

}  // namespace
}  // namespace sinter
