// Long plans that run again, as CUDA graphs and reusable command buffers. The CPU must give the same values.
#include <optional>
#include <thread>

#include "sinter/cuda_interop.h"
#include "sinter/sinter.h"
#include "tests/runtime/throws.h"
#include "tests/tensor/traced_functions.h"

namespace sinter::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr int kSteps = 12;

// One kernel for each step. They do not commute, so the result shows their order.
template <typename Value, typename Addend>
Value chain(Value x, const Addend& addend, int steps = kSteps) {
  for (int i = 0; i < steps; ++i) {
    x = (x * (i + 2) + addend) % 1009;
    if constexpr (std::is_same_v<Value, Tensor>) x = fusion_barrier(std::move(x));
  }
  return x;
}

std::vector<int> ints(const Tensor& x) { return x.to_vector<int>(); }

class Replay : public testing::Test {
 protected:
  // Since the test began.
  [[nodiscard]] std::int64_t replays() const { return stats().plans_replayed - before_; }

  void expect_replays(std::int64_t least) const {
    if (default_device() == Device::cpu()) {
      EXPECT_EQ(replays(), 0);
    } else {
      EXPECT_GE(replays(), least);
    }
  }

  // Only a CUDA graph can be given new arguments.
  void expect_patched_replays(std::int64_t least) const {
    expect_replays(default_device().kind == DeviceKind::kCuda ? least : 0);
  }

 private:
  std::int64_t before_ = stats().plans_replayed;
};

TEST_F(Replay, ALongPlanIsReplayedAndCountsItsKernels) {
  const Tensor x = tensor({1, 2});
  const std::int64_t before = stats().kernels_launched;
  for (int i = 0; i < 20; ++i) EXPECT_THAT(ints(chain(x, 5)), ElementsAre(chain(1, 5), chain(2, 5)));
  EXPECT_EQ(stats().kernels_launched - before, 20 * kSteps);
  expect_replays(15);
}

TEST_F(Replay, AShortPlanIsLaunchedDirectly) {
  const Tensor x = tensor({1, 2});
  for (int i = 0; i < 10; ++i) EXPECT_THAT(ints(chain(x, 5, 2)), ElementsAre(chain(1, 5, 2), chain(2, 5, 2)));
  EXPECT_EQ(replays(), 0);
}

TEST_F(Replay, FollowsNewScalarsBuffersAndSizes) {
  for (int phase = 0; phase < 12; ++phase) {
    const Tensor x = tensor(std::vector<int>(4096 * (1 + (phase % 3)), phase), {4096 * (1 + (phase % 3))});
    for (int i = 0; i < 6; ++i) EXPECT_THAT(ints(chain(x, phase + 7)), Each(chain(phase, phase + 7)));
  }
  expect_replays(24);
}

TEST_F(Replay, RunsInFlightKeepTheirOwnArguments) {
  Tensors results;
  for (int i = 0; i < 100; ++i) eval(results.emplace_back(chain(tensor({i, 2 * i}), i)));
  for (int i = 0; i < 100; ++i) EXPECT_THAT(ints(results[i]), ElementsAre(chain(i, i), chain(2 * i, i)));
  expect_patched_replays(99);
}

TEST_F(Replay, ACompiledLoopAlternatesBetweenBuffersWithoutWaiting) {
  const auto step = compile([](const Tensor& x, const Tensor& addend) { return chain(x, addend); });
  const Tensor addend = tensor({3});
  Tensor state = tensor({1});
  int expected = 1;
  for (int i = 0; i < 200; ++i) {
    state = i < 100 ? step(state, addend) : step(std::move(state), addend);
    expected = chain(expected, 3);
  }
  EXPECT_THAT(ints(state), ElementsAre(expected));
  expect_replays(150);
}

TEST_F(Replay, DrawsNewRandomValuesEachTime) {
  const auto noisy = [](const Tensor& x) { return chain(x, astype(random::uniform({8}) * 1000, i32)); };
  const auto compiled = compile(noisy);
  const Tensor x = tensor(std::vector<int>(8, 1), {8});
  std::vector<std::vector<int>> expected(10);
  random::seed(7);
  for (std::vector<int>& values : expected) {
    for (const int addend : ints(astype(random::uniform({8}) * 1000, i32))) values.push_back(chain(1, addend));
  }
  random::seed(7);
  for (const std::vector<int>& values : expected) EXPECT_EQ(ints(compiled(x)), values);
  expect_patched_replays(9);
}

TEST_F(Replay, ABadIndexFailsOnlyItsOwnRun) {
  const auto look_up =
      compile([](const Tensor& table, const Tensor& index) { return chain(take(table, index, 0), 1); });
  const Tensor table = tensor({10, 20});
  for (int i = 0; i < 24; ++i) {
    const Tensor result = look_up(table, tensor({i % 8 == 7 ? 5 : i % 2}));
    if (i % 8 == 7) {
      EXPECT_THAT([&] { ints(result); }, throws(ErrorCode::kIndexOutOfRange));
    } else {
      EXPECT_THAT(ints(result), ElementsAre(chain(10 + (10 * (i % 2)), 1)));
    }
  }
  expect_replays(12);
}

TEST_F(Replay, ATimedRunIsLaunchedStepByStep) {
  const Tensor x = tensor({1});
  for (int i = 0; i < 10; ++i) eval(chain(x, 5)).wait();
  expect_replays(5);
  const std::int64_t untimed = replays();
  const Profile profile;
  EXPECT_THAT(ints(chain(x, 5)), ElementsAre(chain(1, 5)));
  EXPECT_EQ(profile.steps().size(), kSteps);
  EXPECT_EQ(replays(), untimed);
}

TEST_F(Replay, AGraphMovesBetweenSintersStreamAndTheCallers) {
  if (default_device().kind != DeviceKind::kCuda) GTEST_SKIP() << "needs CUDA";
  Tensor state = tensor({1});
  int expected = 1;
  for (int i = 0; i < 30; ++i) {
    std::optional<CudaStreamScope> scope;
    if (i % 3 == 0) scope.emplace(default_device(), nullptr);
    state = chain(std::move(state), i);
    eval(state);
    expected = chain(expected, i);
  }
  EXPECT_THAT(ints(state), ElementsAre(expected));
  expect_replays(25);
}

TEST_F(Replay, ThreadsRunOnePlanOnTheirOwnArguments) {
  const auto step = compile([](const Tensor& x, const Tensor& addend) { return chain(x, addend); });
  const auto work = [&](int thread) {
    const Tensor addend = tensor({thread});
    Tensor state = tensor({1});
    int expected = 1;
    for (int i = 0; i < 50; ++i) {
      state = step(std::move(state), addend);
      expected = chain(expected, thread);
    }
    EXPECT_THAT(ints(state), ElementsAre(expected));
  };
  std::vector<std::jthread> threads(4);
  for (int i = 0; i < std::ssize(threads); ++i) threads[i] = std::jthread(work, i);
  threads.clear();
  expect_replays(4);
}

// Convolutions repack their weights in steps that later runs skip, and very long rows have launches of their own kind.
TEST_F(Replay, GivesWhatTheFirstRunGaveForEveryKindOfKernel) {
  const auto network = compile([](Tensor x, const Tensor& filter, const Tensor& matrix, const Tensor& rows) {
    for (int i = 0; i < 4; ++i) x = tanh(conv2d(x, filter, {}, {.padding = 1}));
    x = reshape(x, {64, 64});
    for (int i = 0; i < 2; ++i) x = softmax(matmul(x, matrix), -1) * 8;
    return std::pair(astype(x, f32), max(softmax(rows + astype(max(x), f32), -1), -1));
  });
  const auto stored = [](const Tensor& x) {
    eval(x);
    return x;
  };
  const Tensor image = stored(astype(random::normal({1, 16, 16, 16}), bf16));
  const Tensor filter = stored(astype(random::normal({16, 16, 3, 3}) * 0.1, bf16));
  const Tensor matrix = stored(astype(random::normal({64, 64}) * 0.2, bf16));
  const Tensor rows = stored(random::normal({2, 131072}));
  const auto call = [&] {
    const auto [small, wide] = network(image, filter, matrix, rows);
    return std::pair(floats(small), floats(wide));
  };
  const auto first = call();
  EXPECT_EQ(replays(), 0);
  for (int i = 0; i < 16; ++i) EXPECT_TRUE(call() == first) << i;
  expect_replays(4);
}

}  // namespace
}  // namespace sinter::test
