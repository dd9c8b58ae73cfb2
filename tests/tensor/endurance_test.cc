// Evaluation under strain: many threads, long loops and deep graphs.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <limits>
#include <mutex>
#include <random>
#include <thread>

#include "gmock/gmock.h"
#include "sinter/sinter.h"
#include "tensor/record.h"
#include "tests/runtime/scoped_settings.h"

namespace sinter::test {
namespace {

using testing::Each;

void on_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
}

void on_small_stack(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, std::size_t{256} << 10), 0);
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// The most memory that `action` holds at once.
std::int64_t peak_bytes(const std::function<void()>& action) {
  reset_peak_bytes();
  const std::int64_t before = stats().live_bytes;
  action();
  EXPECT_EQ(stats().live_bytes, before);
  return stats().peak_bytes - before;
}

Tensor filled(std::size_t elements, int value) { return tensor(std::vector<int>(elements, value)); }

TEST(Threads, EveryReadOfATensorThatAnotherThreadKeepsReplacingIsUniform) {
  constexpr int kSteps = 5000;
  constexpr int kLead = 4;  // Every length of chain is a kernel to compile, so the writer stays near the readers.
  std::mutex mutex;
  Tensor shared = filled(1000, 0);
  std::atomic<int> seen = 0;
  on_threads(5, [&](int thread) {
    for (int step = 1; thread == 0 && step <= kSteps; ++step) {
      while (step > seen + kLead) std::this_thread::yield();
      const std::lock_guard lock(mutex);
      shared = shared + 1;
    }
    for (int last = 0; thread != 0 && last < kSteps; std::this_thread::yield()) {
      std::unique_lock lock(mutex);
      const Tensor copy = shared;  // NOLINT(performance-unnecessary-copy-initialization): it outlives the lock.
      lock.unlock();
      const std::vector<int> values = copy.to_vector<int>();
      EXPECT_EQ(std::ranges::count(values, values[0]), 1000);
      EXPECT_GE(values[0], last);
      seen = last = values[0];
    }
  });
  EXPECT_THAT(shared.to_vector<int>(), Each(kSteps));
}

TEST(Threads, ThreadsThatWantOneKernelCompileItOnce) {
  const ScopedCacheDir folder;
  const std::int64_t before = stats().kernels_compiled;
  on_threads(4, [](int thread) { EXPECT_THAT((~filled(64, thread) ^ 1).to_vector<int>(), Each(~thread ^ 1)); });
  EXPECT_EQ(stats().kernels_compiled - before, 1);
}

TEST(Threads, ThreadsBranchFromOnePendingValue) {
  for (int round = 0; round < 50; ++round) {
    const Tensor trunk = filled(1000, round) + 1;
    on_threads(4, [&](int thread) { EXPECT_THAT((trunk + thread).to_vector<int>(), Each(round + 1 + thread)); });
  }
}

TEST(Threads, TensorsAndEventsOutliveTheThreadsThatMadeThem) {
  Tensor value = filled(1000, 0);
  Event event;
  for (int i = 0; i < 100; ++i) {
    on_threads(1, [&](int) {
      value = value + 1;
      event = eval(value);
    });
  }
  event.wait();
  EXPECT_THAT(value.to_vector<int>(), Each(100));
}

// They also share a compiled function and the weights' repacked copy, and the caches are too small for their plans.
TEST(Threads, EightThreadsShareTensorsFunctionsAndCaches) {
  const ScopedCacheDir folder;
  const ScopedLimits scope({.disk_cache_bytes = 256 << 10, .cached_plans = 4, .cached_kernels = 4});
  const auto step = compile([](const Tensor& state, const Tensor& x) { return state * 2 + x; });
  const Tensor weights = tensor(std::vector<float>(48, 1), {4, 4, 3});
  for (int round = 0; round < 12; ++round) {
    const std::int64_t length = 32 * (1 + (round % 3));
    const Tensor stored = tensor(std::vector<float>(4 * length, static_cast<float>(round)), {1, 4, length});
    const Tensor pending = stored + 1;
    const Tensor view = flip(pending, 2);
    const auto loss = [&](const Tensor& x) { return sum(x * x * pending); };
    on_threads(8, [&](int thread) {
      for (int turn = 0; turn < 4; ++turn) {
        const int kind = (thread + turn) % 4;
        const Tensor result = kind == 0   ? view + thread
                              : kind == 1 ? step(step(stored + thread, pending), pending)
                              : kind == 2 ? conv1d(pending, weights)
                                          : grad(loss)(stored);
        const std::array expected = {round + 1 + thread, (4 * (round + thread)) + (3 * (round + 1)), 12 * (round + 1),
                                     2 * round * (round + 1)};
        EXPECT_THAT(result.to_vector<float>(), Each(expected[kind])) << kind;
      }
    });
  }
}

// A tensor, and what the host says that it holds.
struct Tracked {
  Tensor tensor;
  std::vector<std::uint32_t> expected;
};

// Replaces one of `values` by something made from two of them, or starts or checks their work.
void take_random_step(std::vector<Tracked>& values, std::mutex& mutex, std::mt19937& random) {
  std::unique_lock lock(mutex);
  Tracked a = values[random() % values.size()];
  const Tracked b = values[random() % values.size()];
  lock.unlock();
  switch (random() % 8) {
    case 0:
      eval({a.tensor, b.tensor});
      return;
    case 1:
      EXPECT_EQ(a.tensor.to_vector<std::uint32_t>(), a.expected);
      return;
    case 2:
      std::ranges::generate(a.expected, std::ref(random));
      a.tensor = tensor(a.expected);
      break;
    case 3:
      std::ranges::reverse(a.expected);
      a.tensor = flip(a.tensor);
      break;
    case 4:
      a.tensor = reshape(reshape(a.tensor, {2, -1}), {-1});
      break;
    default:
      std::ranges::transform(a.expected, b.expected, a.expected.begin(), std::plus());
      a.tensor = a.tensor + b.tensor;
  }
  lock.lock();
  values[random() % values.size()] = std::move(a);
}

TEST(Threads, RandomSharingViewingAndDroppingNeverChangesAValue) {
  constexpr int kStepsPerThread = 100;
  const ScopedLimits scope({.pending_ops = 4});
  std::mutex mutex;
  std::vector<Tracked> values(5);
  for (Tracked& value : values) {
    value.expected.assign(256, 1);
    value.expected[0] = 2;
    value.tensor = tensor(value.expected);
  }
  on_threads(3, [&](int thread) {
    std::mt19937 random(thread);
    for (int step = 0; step < kStepsPerThread; ++step) take_random_step(values, mutex, random);
  });
}

TEST(Leaks, ALoopThatNeverReadsStaysWithinTheBudgetOfOps) {
  static constexpr int kSteps = 100'000;
  const std::int64_t peak = peak_bytes([] {
    Tensor count = filled(1, 0);
    for (int i = 0; i < kSteps; ++i) count = count + filled(1, 1);
    EXPECT_EQ(count.item<int>(), kSteps);
  });
  EXPECT_LT(peak, 2 * limits().pending_ops * 256);  // Each op keeps one block of the smallest size alive.
}

TEST(Leaks, ALoopThatNeverReadsStaysWithinTheBudgetOfBytes) {
  constexpr std::int64_t kBudget = 1 << 20;
  const ScopedLimits scope({.pending_bytes = kBudget});
  const std::int64_t peak = peak_bytes([] {
    Tensor total = filled(kBudget / 16, 0);
    for (int i = 0; i < 100; ++i) total = total + filled(kBudget / 16, 1);
    EXPECT_EQ(total.to_vector<int>().back(), 100);
  });
  EXPECT_LE(peak, 2 * kBudget);
}

TEST(Leaks, HeldInputsAndSharedOperandsDoNotCountAgainstTheBudget) {
  const ScopedLimits scope({.pending_ops = 200, .pending_bytes = 1000});
  const Tensor weights = filled(10'000, 1);
  const Tensor viewed_weights = flip(filled(10'000, 1));
  const std::int64_t before = stats().kernels_launched;
  Tensor x = weights + viewed_weights;
  for (int i = 0; i < 90; ++i) x = x * x + weights;
  EXPECT_EQ(stats().kernels_launched, before);
}

TEST(Leaks, AHugeBroadcastIsNotStoredToMeetTheBudget) {
  const ScopedLimits scope({.pending_bytes = 4096});
  const std::int64_t peak = peak_bytes([] {
    const Tensor total = sum(broadcast_to(filled(2048, 1), {2048, 2048}), 0);
    EXPECT_THAT(total.to_vector<std::int64_t>(), Each(2048));
  });
  EXPECT_LT(peak, 2048 * 2048 * 4);
}

constexpr int kChainLength = 1'000'000;

Tensor long_chain() {
  const Tensor one = filled(1, 1);
  Tensor x = one;
  for (int i = 0; i < kChainLength; ++i) x = x + one;
  return x;
}

TEST(Depth, AMillionOpsAreCapturedAndDroppedOnASmallStack) {
  constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();
  const ScopedLimits scope({.pending_ops = kUnlimited});
  on_small_stack([] {
    const Tensor x = long_chain();
    EXPECT_EQ(snapshot(std::span(&x, 1)).graph.size(), kChainLength + 1);
  });
}

TEST(Depth, AMillionOpsAreReadOnASmallStack) {
  on_small_stack([] { EXPECT_EQ(long_chain().item<int>(), kChainLength + 1); });
}

TEST(Depth, AMillionOpsAreDifferentiatedOnASmallStack) {
  const auto chain = [](Tensor x) {
    for (int i = 0; i <= kChainLength; ++i) x = -x;
    return x;
  };
  on_small_stack([&] { EXPECT_EQ(grad(chain)(tensor(3.0F)).item<float>(), -1); });
}

}  // namespace
}  // namespace sinter::test
