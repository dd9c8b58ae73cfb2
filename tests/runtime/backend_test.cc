// The contract of runtime/backend.h, on every device that this machine has, and what is particular to each backend.
#include "runtime/backend.h"

#include <algorithm>
#include <cfenv>
#include <cstdlib>
#include <future>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/cpu/backend.h"
#include "runtime/vulkan/free_ranges.h"
#include "runtime/vulkan/kernel.h"
#include "sinter/error.h"
#include "tests/runtime/step_kernel.h"

namespace sinter {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using Words = std::vector<std::uint32_t>;

constexpr std::int64_t kWordBytes = sizeof(std::uint32_t);

auto throws_error(ErrorCode code, const std::string& words) {
  return testing::Throws<Error>(
      AllOf(testing::Property(&Error::code, code), testing::Property(&Error::what, HasSubstr(words))));
}

Words counting(std::size_t count, std::uint32_t first = 0) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

Words stepped(Words words, std::uint32_t addend) {
  for (std::uint32_t& word : words) word = step(word, addend);
  return words;
}

void upload(Queue& queue, Address destination, const Words& words) {
  queue.upload(destination, std::as_bytes(std::span(words)));
}

Words download(Queue& queue, Address source, std::size_t count) {
  Words words(count);
  queue.download(std::as_writable_bytes(std::span(words)), source);
  return words;
}

/// What a global tensor would keep alive.
struct Survivors {
  ~Survivors() {
    if (fence) fence->wait();
  }

  std::unique_ptr<Backend> backend;
  std::optional<StepKernel> kernel;
  std::unique_ptr<Queue> queue;
  std::shared_ptr<const Fence> fence;
} survivors;

class BackendContract : public testing::TestWithParam<Device> {
 protected:
  ~BackendContract() override {
    queue.reset();
    for (const Address address : allocations) backend->free(address);
  }

  Address allocate(std::int64_t bytes) { return allocations.emplace_back(backend->allocate(bytes).value()); }

  Address buffer_of(const Words& words) {
    const Address address = allocate(std::ssize(words) * kWordBytes);
    upload(*queue, address, words);
    return address;
  }

  std::unique_ptr<Backend> backend = open_backend(GetParam());
  StepKernel kernel{*backend, kSmallBlockBytes};
  std::unique_ptr<Queue> queue = backend->make_queue();
  std::vector<Address> allocations;
};

TEST_P(BackendContract, HasLimitsAndRatesForTheCostModel) {
  const DeviceProperties& device = backend->properties();
  EXPECT_EQ(device.target.kind, GetParam().kind);
  EXPECT_NE(device.name, "");
  EXPECT_GE(device.max_workgroup_size, device.target.subgroup_size);
  EXPECT_THAT((std::vector{1.0 * device.compute_units, device.bytes_per_second, device.flops_per_second,
                           device.matrix_flops_per_second, device.launch_seconds}),
              Each(testing::Gt(0)));
}

TEST_P(BackendContract, AllocationsAreAlignedAndDisjoint) {
  const std::vector<std::size_t> counts{0, 1, 63, 64, 65, 1000, 5'000'000, 3};
  for (const std::size_t count : counts) EXPECT_EQ(buffer_of(counting(count, count)).value % kBufferAlignment, 0);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    EXPECT_TRUE(download(*queue, allocations[i], counts[i]) == counting(counts[i], counts[i])) << counts[i];
  }
}

TEST_P(BackendContract, MakesMoreAllocationsThanAVulkanDriverNeedAllow) {
  for (int i = 0; i < 5000; ++i) allocate(1000);
  EXPECT_EQ(download(*queue, buffer_of({7}), 1), Words{7});
}

TEST_P(BackendContract, GoesOnAfterAFailedAllocation) {
  EXPECT_FALSE(backend->allocate(std::int64_t{1} << 56).has_value());
  EXPECT_EQ(download(*queue, buffer_of({7}), 1), Words{7});
}

TEST_P(BackendContract, CopiesAtAnyByteOffset) {
  const Address buffer = buffer_of({0, 0, 0});
  const std::string text = "hello";
  queue->upload({buffer.value + 3}, std::as_bytes(std::span(text)));
  std::string around(7, '?');
  queue->download(std::as_writable_bytes(std::span(around)), {buffer.value + 2});
  EXPECT_EQ(around, std::string("\0hello\0", 7));
}

TEST_P(BackendContract, AnUploadKeepsItsPlaceAndItsBytes) {
  constexpr std::size_t kCount = 10'000;
  constexpr std::uint32_t kRounds = 300;  // More bytes in all than any backend stages at once.
  const Address in = allocate(kCount * kWordBytes);
  const Address out = allocate(kRounds * kWordBytes);
  Words source(kCount);
  Words expected;
  for (std::uint32_t round = 0; round < kRounds; ++round) {
    std::fill(source.begin(), source.end(), round);
    upload(*queue, in, source);
    kernel.launch(*queue, {out.value + round * kWordBytes}, {in.value + (kCount - 1) * kWordBytes}, 1, 1);
    expected.push_back(step(round, 1));
  }
  EXPECT_EQ(download(*queue, out, kRounds), expected);
}

TEST_P(BackendContract, RunsEachWorkgroupOnceEvenInAFoldedGrid) {
  for (const std::uint32_t count : {1, 2, 65'535, 65'537, 140'003}) {
    const Address buffer = buffer_of(counting(count + 1));
    kernel.launch(*queue, buffer, buffer, count, 5);
    Words expected = stepped(counting(count), 5);
    expected.push_back(count);
    EXPECT_TRUE(download(*queue, buffer, count + 1) == expected) << count;
  }
}

TEST_P(BackendContract, LaunchesRunInOrderWithArgumentsOfAnySize) {
  const StepKernel large(*backend, kLargeBlockBytes);
  Words expected = counting(3);
  const Address buffer = buffer_of(expected);
  for (std::uint32_t round = 0; round < 2500; ++round) {
    (round % 5 < 3 ? large : kernel).launch(*queue, buffer, buffer, expected.size(), round);
    expected = stepped(expected, round);
    if (round % 7 == 0) queue->signal();
  }
  EXPECT_EQ(download(*queue, buffer, expected.size()), expected);
}

TEST_P(BackendContract, ARecordingRunsWhatItHeldWhenItWasEnqueued) {
  const StepKernel large(*backend, kLargeBlockBytes);
  std::unique_ptr<Recording> recording = queue->make_recording();
  ASSERT_EQ(recording == nullptr, queue->recordings() == Recordings::kNone);
  if (recording == nullptr) return;
  constexpr std::uint32_t kWords = 5;
  Words expected = counting(kWords);
  const Address buffer = buffer_of(expected);
  for (std::uint32_t round = 0; round < 30; ++round) {
    // Of each three launches, one stays the same, one has new arguments, and one has a new grid too.
    const auto count = [&](std::uint32_t i) { return i % 3 == 2 ? 1 + (round % kWords) : kWords; };
    const auto addend = [&](std::uint32_t i) { return i % 3 == 0 ? i : round + i; };
    LaunchList launches;
    for (std::uint32_t i = 0; i < 9; ++i) {
      (i % 4 == 3 ? kernel : large).add_to(launches, buffer, buffer, count(i), addend(i));
    }
    if (!recording->assign(launches)) {
      queue->signal()->wait();
      ASSERT_TRUE(recording->assign(launches));
    }
    for (int repeat = 0; repeat < 3; ++repeat) {
      large.launch(*queue, buffer, buffer, kWords, round);
      expected = stepped(expected, round);
      recording->enqueue();
      for (std::uint32_t i = 0; i < launches.size(); ++i) {
        for (std::uint32_t& word : std::span(expected).first(count(i))) word = step(word, addend(i));
      }
    }
  }
  recording.reset();  // It may still be running.
  EXPECT_EQ(download(*queue, buffer, kWords), expected);
}

TEST_P(BackendContract, TheHostSeesMappedMemoryAfterAFence) {
  const MappedMemory mapped = backend->allocate_mapped(4 * kWordBytes);
  const std::span words(static_cast<std::uint32_t*>(mapped.host), 4);
  words[1] = 10;
  kernel.launch(*queue, mapped.device, mapped.device, 3, 1);
  const auto fence = queue->signal();
  while (!fence->reached()) std::this_thread::yield();
  EXPECT_THAT(Words(words.begin(), words.end()), testing::ElementsAre(1, 31, 1, 0));
}

TEST_P(BackendContract, AQueueFinishesItsWorkAndItsFencesOutliveIt) {
  const auto empty = queue->signal();
  const Address buffer = buffer_of(counting(1000));
  const auto fence = queue->signal();
  kernel.launch(*queue, buffer, buffer, 1000, 1);
  queue = backend->make_queue();
  EXPECT_TRUE(empty->reached());
  EXPECT_TRUE(fence->reached());
  std::thread([&] { fence->wait(); }).join();
  EXPECT_EQ(download(*queue, buffer, 1000), stepped(counting(1000), 1));
}

TEST_P(BackendContract, AFenceVouchesForEarlierOnesAndNotForLaterOnes) {
  const MappedMemory mapped = backend->allocate_mapped(kWordBytes);
  std::uint32_t expected = 0;
  for (int round = 0; round < 20; ++round) {
    const auto earlier = queue->signal();
    for (int i = 0; i < 20; ++i) {
      kernel.launch(*queue, mapped.device, mapped.device, 1, i);
      expected = step(expected, i);
    }
    queue->signal()->wait();
    EXPECT_TRUE(earlier->reached());
    EXPECT_EQ(*static_cast<std::uint32_t*>(mapped.host), expected);
  }
}

TEST_P(BackendContract, QueuesTakeTurnsThroughFences) {
  const std::unique_ptr<Queue> other = backend->make_queue();
  Words expected = counting(2000);
  const Address buffer = buffer_of(expected);
  Queue* from = queue.get();
  Queue* to = other.get();
  for (std::uint32_t round = 0; round < 50; ++round, std::swap(from, to)) {
    to->wait_for(from->signal());
    kernel.launch(*to, buffer, buffer, expected.size(), round);
    expected = stepped(expected, round);
  }
  const auto last = from->signal();
  to->wait_for(last);
  to->signal()->wait();
  EXPECT_TRUE(last->reached());
  EXPECT_EQ(download(*to, buffer, expected.size()), expected);
}

TEST_P(BackendContract, ThreadsShareABackendAndAKernel) {
  const auto work = [this](std::uint32_t addend) {
    const std::unique_ptr<Queue> own = backend->make_queue();
    for (int round = 0; round < 20; ++round) {
      const Address buffer = backend->allocate(500 * kWordBytes).value();
      upload(*own, buffer, counting(500, round));
      kernel.launch(*own, buffer, buffer, 500, addend);
      EXPECT_EQ(download(*own, buffer, 500), stepped(counting(500, round), addend));
      backend->free(buffer);
    }
  };
  std::vector<std::jthread> threads(4);
  for (std::uint32_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(work, i);
}

TEST_P(BackendContract, NamesAKernelThatItCannotLoad) {
  const KernelBinary nonsense{.name = "nonsense", .code = Bytes(8, std::byte{'?'}), .entry_offset = 8};
  EXPECT_THAT([&] { backend->load(backend->finalize(nonsense)); }, throws_error(ErrorCode::kDeviceFailure, "nonsense"));
}

TEST_P(BackendContract, OnlyTheCpuCallsHostFunctions) {
  const Address buffer = buffer_of({7});
  const auto enqueue = [&] { queue->call_on_host([buffer] { ++*buffer.as<std::uint32_t>(); }); };
  if (GetParam() == Device::cpu()) {
    enqueue();
    EXPECT_EQ(download(*queue, buffer, 1), Words{8});
  } else {
    EXPECT_THAT(enqueue, throws_error(ErrorCode::kUnsupported, "host call"));
  }
}

TEST_P(BackendContract, ItsObjectsMayBeDestroyedAfterMain) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_with_work_pending = [] {
    // These were constructed before any driver was loaded, so they are destroyed after its own objects.
    survivors.backend = open_backend(GetParam());
    survivors.kernel.emplace(*survivors.backend, kLargeBlockBytes);
    survivors.queue = survivors.backend->make_queue();
    const Address buffer = survivors.backend->allocate(100'000 * kWordBytes).value();
    upload(*survivors.queue, buffer, counting(100'000));
    survivors.kernel->launch(*survivors.queue, buffer, buffer, 100'000, 1);
    survivors.fence = survivors.queue->signal();
    survivors.kernel->launch(*survivors.queue, buffer, buffer, 100'000, 1);
    std::exit(EXIT_SUCCESS);
  };
  EXPECT_EXIT(exit_with_work_pending(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

std::vector<Device> all_devices() {
  std::vector<Device> all;
  for (const DeviceKind kind : {DeviceKind::kCpu, DeviceKind::kCuda, DeviceKind::kVulkan}) {
    for (const FoundDevice& found : list_devices(kind)) all.push_back({kind, found.index});
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(, BackendContract, testing::ValuesIn(all_devices()), [](const auto& test) {
  std::string name = to_string(test.param);
  std::erase(name, ':');
  return name;
});

TEST(DeviceName, ReadsBackAsItIsPrinted) {
  for (const Device device : {Device::cpu(), Device::cuda(), Device::cuda(12), Device::vulkan(1)}) {
    std::ostringstream text;
    text << device;
    EXPECT_EQ(Device::parse(text.str()), device);
  }
  EXPECT_EQ(Device::parse("vulkan"), Device::vulkan(0));
}

TEST(DeviceName, IsRejectedUnlessExact) {
  for (const std::string text : {"", "gpu", "CUDA", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999", "cpu:1", ":0"}) {
    EXPECT_THAT([&] { Device::parse(text); }, throws_error(ErrorCode::kInvalidArgument, "'" + text + "'"));
  }
}

TEST(OpenBackend, NamesADeviceThatIsNotThere) {
  for (const Device device : {Device::cuda(99), Device::vulkan(99), Device::vulkan(-1), Device{DeviceKind::kCpu, 1}}) {
    EXPECT_THAT([&] { open_backend(device); }, throws_error(ErrorCode::kDeviceUnavailable, to_string(device)));
  }
}

class CpuQueue : public testing::Test {
 protected:
  std::unique_ptr<Backend> backend = open_backend(Device::cpu());
  std::unique_ptr<Queue> queue = backend->make_queue();
};

TEST_F(CpuQueue, RunsWhileTheHostGoesOnAndHoldsAnotherBack) {
  const std::unique_ptr<Queue> other = backend->make_queue();
  std::promise<void> gate;
  queue->call_on_host([opened = gate.get_future().share()] { opened.wait(); });
  const auto first = queue->signal();
  other->wait_for(first);
  const auto second = other->signal();
  EXPECT_FALSE(first->reached());
  EXPECT_FALSE(second->reached());
  gate.set_value();
  second->wait();
  EXPECT_TRUE(first->reached());
}

TEST_F(CpuQueue, TheFirstFailureReachesTheNextFenceAlone) {
  for (const bool drain : {false, true}) {
    const auto before = queue->signal();
    queue->call_on_host([] { throw Error(ErrorCode::kIo, "first"); });
    queue->call_on_host([] { throw std::runtime_error("second"); });
    if (drain) queue->download({}, {});
    const auto failed = queue->signal();
    const auto after = queue->signal();
    const std::unique_ptr<Queue> other = backend->make_queue();
    other->wait_for(failed);
    for (const auto& fence : {before, after, other->signal()}) EXPECT_NO_THROW(fence->wait());
    for (int call = 0; call < 2; ++call) EXPECT_THAT([&] { failed->wait(); }, throws_error(ErrorCode::kIo, "first"));
  }
}

TEST_F(CpuQueue, IgnoresTheFloatingPointModeOfItsCreator) {
  std::fesetround(FE_UPWARD);
  queue = backend->make_queue();
  std::fesetround(FE_TONEAREST);
  int mode = FE_UPWARD;
  queue->call_on_host([&mode] { mode = std::fegetround(); });
  queue->signal()->wait();
  EXPECT_EQ(mode, FE_TONEAREST);
}

TEST(CpuThreads, CanBeLimitedButNotRaised) {
  const auto threads_with = [](int limit) {
    set_cpu_threads(limit);
    return open_backend(Device::cpu())->properties().compute_units;
  };
  EXPECT_EQ(threads_with(1), 1);
  const int most = threads_with(100'000);
  EXPECT_EQ(threads_with(0), most);
  EXPECT_THAT([] { set_cpu_threads(-1); }, throws_error(ErrorCode::kInvalidArgument, "-1"));
}

TEST(VulkanGrid, CoversEveryWorkgroupWithinTheLimits) {
  const vulkan::Grid limits{7, 5, 3};
  for (std::uint32_t groups = 1; groups <= 7 * 5 * 3; ++groups) {
    const auto [x, y, z] = vulkan::fold_grid(groups, limits);
    EXPECT_TRUE(x <= limits[0] && y <= limits[1] && z <= limits[2]) << groups;
    EXPECT_THAT(x * y * z, AllOf(testing::Ge(groups), testing::Lt(groups + y * z)));
  }
  EXPECT_EQ(vulkan::fold_grid(2'147'483'647, {65'535, 65'535, 65'535}), (vulkan::Grid{65'535, 32'769, 1}));
}

TEST(VulkanFreeRanges, MergesNeighboursAndTakesTheLowestFit) {
  vulkan::FreeRanges ranges;
  EXPECT_EQ(ranges.give(100, 10), 10);
  EXPECT_EQ(ranges.give(130, 20), 20);
  EXPECT_EQ(ranges.take(21), std::nullopt);
  EXPECT_EQ(ranges.take(15), 130);
  EXPECT_EQ(ranges.give(130, 15), 20);
  EXPECT_EQ(ranges.give(110, 20), 50);
  EXPECT_EQ(ranges.take(50), 100);
  EXPECT_EQ(ranges.take(1), std::nullopt);
}

}  // namespace
}  // namespace sinter
