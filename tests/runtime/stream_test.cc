// Streams and their pool, on a CPU backend of the test's own. Host calls stand in for kernels, so nothing is compiled.
#include "runtime/stream.h"

#include <algorithm>
#include <array>
#include <future>
#include <limits>

#include "runtime/counters.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/runtime/throws.h"

namespace sinter::test {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kLarge = 4 * kMiB;  // Too large to share a slab.

class FunctionOperation : public Operation {
 public:
  explicit FunctionOperation(std::function<void(RunContext&)> function) : function_(std::move(function)) {}
  void run(RunContext& context) const override { function_(context); }
  [[nodiscard]] Bytes save() const override { return {}; }

 private:
  std::function<void(RunContext&)> function_;
};

class StreamTest : public testing::Test {
 protected:
  void TearDown() override {
    open_gate();
    first_.synchronize();
    second_.synchronize();
    pool_.empty();  // A device's pool lasts as long as the process, so it has no destructor that does this.
  }

  // Runs a plan of one step, from one input to one result of the same size.
  static Storage run(Stream& stream, const Storage& input, std::function<void(RunContext&)> step,
                     bool in_place = false) {
    using enum Place::Kind;
    auto loaded = std::make_shared<LoadedPlan>();
    loaded->plan = {
        .steps = {{"test", 1, std::make_shared<FunctionOperation>(std::move(step)), {{kInput}}, {{kResult}}}},
        .results = {{input.buffer->bytes(), in_place ? std::optional(0U) : std::nullopt}},
        .deliveries = {{1, {kResult}}}};
    loaded->kernels.resize(1);
    loaded->operands = {{}, {0}};
    return stream.run(loaded, {.buffers = {input.buffer}, .inputs = {{0, input.outcome}}}).at(0);
  }

  // Runs `step` as a kept one, and increments its result.
  static Storage run_kept(Stream& stream, const Storage& input, std::function<void(RunContext&)> step, int key = 0) {
    using enum Place::Kind;
    auto loaded = std::make_shared<LoadedPlan>();
    loaded->plan = {
        .steps = {{"test", 1, std::make_shared<FunctionOperation>(std::move(step)), {{kInput}}, {{kResult, 0}}},
                  {"test", 1, std::make_shared<FunctionOperation>(increment), {{kResult, 0}}, {{kResult, 1}}}},
        .results = {{input.buffer->bytes()}, {input.buffer->bytes()}},
        .deliveries = {{1, {kResult, 1}}}};
    loaded->plan.steps[0].keep_as = {static_cast<std::byte>(key)};
    loaded->kernels.resize(2);
    loaded->operands = {{}, {0}};
    return stream.run(loaded, {.buffers = {input.buffer}, .inputs = {{0, input.outcome}}}).at(0);
  }

  static void must_not_run(RunContext& /*context*/) { ADD_FAILURE() << "a kept step ran again"; }

  static void increment(RunContext& context) {
    context.call_on_host([in = context.input(0), out = context.output(0)] { *out.as<int>() = *in.as<int>() + 1; });
  }

  // `increment`, once the gate is open.
  std::function<void(RunContext&)> gated_increment() {
    return [gate = gate_](RunContext& context) {
      context.call_on_host([gate] { gate.wait(); });
      increment(context);
    };
  }

  void open_gate() { opener_ = {}; }  // A broken promise wakes its waiters too.

  static Storage upload(Stream& stream, int value, std::int64_t bytes = sizeof(int)) {
    const std::vector<int> values(bytes / sizeof(int), value);
    return stream.upload(std::as_bytes(std::span(values)));
  }

  static int read(Stream& stream, const Storage& storage) {
    int value = 0;
    stream.download(std::as_writable_bytes(std::span(&value, 1)), storage);
    return value;
  }

  std::promise<void> opener_;
  std::shared_future<void> gate_ = opener_.get_future();
  std::unique_ptr<Backend> backend_ = open_backend(Device::cpu());
  CheckWords words_{*backend_};
  MemoryPool pool_{*backend_};
  Stream first_{*backend_, pool_, words_};
  Stream second_{*backend_, pool_, words_};
};

TEST(MemoryPool, SizeClassesAreAlignedAndWasteAtMostAnEighth) {
  for (std::int64_t bytes = 1; bytes < std::int64_t{1} << 40; bytes += bytes / 7 + 1) {
    const std::int64_t size = MemoryPool::size_class(bytes);
    EXPECT_EQ(size % kBufferAlignment, 0);
    EXPECT_GE(size, bytes);
    EXPECT_LE(size - bytes, std::max(bytes / 8, kBufferAlignment));
  }
}

TEST_F(StreamTest, LiveBuffersDoNotOverlapAndAreCounted) {
  const std::int64_t before = counters.live_bytes;
  std::vector<std::shared_ptr<Buffer>> buffers;
  buffers.reserve(500);
  for (int i = 0; i < 500; ++i) buffers.push_back(pool_.allocate(1 + i % 3 * 300, first_));
  std::ranges::sort(buffers, {}, [](const auto& buffer) { return buffer->address().value; });
  for (std::size_t i = 1; i < buffers.size(); ++i) {
    EXPECT_GE(buffers[i]->address().value, buffers[i - 1]->address().value + buffers[i - 1]->bytes());
  }
  EXPECT_EQ(counters.live_bytes - before, 167 * 256 + 167 * 512 + 166 * 768);
  buffers.clear();
  EXPECT_EQ(counters.live_bytes, before);
}

TEST_F(StreamTest, ABusyBlockIsReusedAtOnceByItsOwnStreamAlone) {
  const Storage input = upload(first_, 1, kLarge);
  const std::uint64_t busy = run(first_, input, gated_increment()).buffer->address().value;
  const std::shared_ptr<Buffer> foreign = pool_.allocate(kLarge, second_);
  EXPECT_NE(foreign->address().value, busy);
  EXPECT_EQ(pool_.allocate(kLarge, first_)->address().value, busy);
}

TEST_F(StreamTest, UnderPressureAnotherStreamTakesABusyBlockAndWaitsForItsReader) {
  const ScopedLimits scope({.memory_bytes = 3 * kLarge});
  const Storage other = upload(second_, 49, kLarge);
  Storage input = upload(first_, 1, kLarge);
  const std::uint64_t address = input.buffer->address().value;
  const Storage result = run(first_, std::exchange(input, {}), gated_increment());
  const Storage later = run(second_, other, increment);
  EXPECT_EQ(later.buffer->address().value, address);
  EXPECT_FALSE(later.outcome.submission->done());
  open_gate();
  EXPECT_EQ(read(second_, later), 50);
  EXPECT_EQ(read(second_, result), 2);
}

TEST_F(StreamTest, ThePoolIsEmptiedBeforeMemoryRunsOut) {
  const ScopedLimits scope({.memory_bytes = 10 * kMiB});
  for (const std::int64_t bytes : {6 * kMiB, std::int64_t{100}, 10 * kMiB, 7 * kMiB}) {
    EXPECT_EQ(pool_.allocate(bytes, first_)->bytes(), bytes);
  }
  const std::shared_ptr<Buffer> held = pool_.allocate(8 * kMiB, first_);
  EXPECT_THAT([&] { pool_.allocate(3 * kMiB, first_); }, throws(ErrorCode::kOutOfMemory, "allocate 3145728 bytes"));
  EXPECT_THAT([&] { pool_.allocate(3 * kMiB, first_); }, throws(ErrorCode::kOutOfMemory, "8388608 bytes are in use"));
}

TEST_F(StreamTest, SmallBlocksOfManyClassesDoNotUseUpALimit) {
  const ScopedLimits scope({.memory_bytes = 6 * kMiB});
  const std::int64_t before = counters.reserved_bytes;
  std::vector<std::shared_ptr<Buffer>> held;
  for (std::int64_t bytes = kMiB / 8; bytes >= 256; bytes /= 2) held.push_back(pool_.allocate(bytes, first_));
  EXPECT_LT(counters.reserved_bytes - before, kMiB);
}

TEST_F(StreamTest, EmptyingThePoolSparesEachSlabThatHasABlockInUse) {
  const std::int64_t before = counters.reserved_bytes;
  std::vector<Storage> blocks(16);  // Four to a slab.
  for (int i = 0; i < std::ssize(blocks); ++i) blocks[i] = upload(first_, i, kMiB / 2);
  const ScopedLimits scope({.memory_bytes = 8 * kMiB});
  const std::array held = {blocks[3], blocks[8]};
  blocks.clear();
  EXPECT_THAT([&] { pool_.allocate(5 * kMiB, first_); }, throws(ErrorCode::kOutOfMemory));
  EXPECT_EQ(counters.reserved_bytes - before, 4 * kMiB);
  for (int i = 0; i < 6; ++i) blocks.push_back(upload(first_, -1, kMiB / 2));
  EXPECT_EQ(counters.reserved_bytes - before, 4 * kMiB);
  EXPECT_EQ(read(first_, held[0]), 3);
  EXPECT_EQ(read(first_, held[1]), 8);
}

TEST_F(StreamTest, ARequestThatNoDeviceCanMeetIsAnError) {
  EXPECT_THAT([&] { pool_.allocate(std::numeric_limits<std::int64_t>::max(), first_); },
              throws(ErrorCode::kOutOfMemory));
}

TEST_F(StreamTest, AValueCrossesStreamsInOrder) {
  Storage value = run(first_, upload(second_, 0), gated_increment());
  for (int i = 0; i < 20; ++i) value = run(i % 2 == 0 ? second_ : first_, value, increment, i % 3 == 0);
  EXPECT_FALSE(value.outcome.submission->done());
  open_gate();
  EXPECT_EQ(read(second_, value), 21);
}

TEST_F(StreamTest, AnInputIsOverwrittenOnlyAfterOtherStreamsHaveReadIt) {
  const Storage input = upload(first_, 1);
  const Storage reader = run(second_, input, gated_increment());
  const Storage writer = run(first_, input, increment, true);
  EXPECT_FALSE(writer.outcome.submission->done());
  open_gate();
  EXPECT_EQ(read(first_, writer), 2);
  EXPECT_EQ(read(first_, reader), 2);
}

TEST_F(StreamTest, AnOperationLivesUntilItsWorkIsDoneAndNoLonger) {
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> alive = token;
  const Storage result =
      run(first_, upload(first_, 1), [token = std::move(token), step = gated_increment()](RunContext& c) { step(c); });
  EXPECT_FALSE(alive.expired());
  open_gate();
  EXPECT_EQ(read(first_, result), 2);
  EXPECT_TRUE(alive.expired());
}

TEST_F(StreamTest, AFailedFenceReachesWhatDependsOnItAndNothingElse) {
  const Storage input = upload(first_, 1);
  const Storage failed = run(first_, input, [](RunContext& context) {
    context.call_on_host([] { throw Error(ErrorCode::kDeviceFailure, "it broke"); });
  });
  const Storage dependent = run(second_, run(first_, failed, increment), increment);
  const Storage unrelated = run(first_, input, increment);
  for (const Storage& storage : {dependent, failed, dependent}) {
    EXPECT_THAT([&] { read(first_, storage); }, throws(ErrorCode::kDeviceFailure, "it broke"));
  }
  EXPECT_EQ(read(first_, unrelated), 2);
}

TEST_F(StreamTest, AStepThatThrowsLeavesItsInputsUsableOrElseFailsItsResults) {
  const Storage input = upload(first_, 1);
  const auto bad_index = [](RunContext& context) { static_cast<void>(context.input(1)); };
  EXPECT_THAT([&] { run(first_, input, bad_index); },
              throws(ErrorCode::kProviderFailed, "asked for input 1 but has 1"));
  EXPECT_EQ(read(first_, input), 1);
  const Storage spoilt = run(first_, input, [](RunContext&) { throw std::logic_error("oops"); }, true);
  EXPECT_THAT([&] { read(first_, spoilt); }, throws(ErrorCode::kProviderFailed, "provider 'test' failed: oops"));
}

TEST_F(StreamTest, AKeptCopyIsAwaitedByAnotherStreamAndLastsUntilItsSourceIsOverwritten) {
  const Storage input = upload(first_, 1);
  run_kept(first_, input, gated_increment());
  const Storage later = run_kept(second_, input, must_not_run);
  EXPECT_FALSE(later.outcome.submission->done());
  open_gate();
  EXPECT_EQ(read(second_, later), 3);
  EXPECT_EQ(read(second_, run_kept(second_, run(first_, input, increment, true), increment)), 4);
}

TEST_F(StreamTest, ACopyThatFailsIsNotKeptAndFailsTheRunsThatCountedOnIt) {
  const Storage input = upload(first_, 1);
  EXPECT_THAT([&] { run_kept(first_, input, [](RunContext&) { throw std::logic_error("oops"); }); },
              throws(ErrorCode::kProviderFailed, "oops"));
  run_kept(first_, input, [gate = gate_](RunContext& context) {
    context.call_on_host([gate] {
      gate.wait();
      throw Error(ErrorCode::kDeviceFailure, "it broke");
    });
  });
  const Storage hopeful = run_kept(second_, input, must_not_run);
  open_gate();
  EXPECT_THAT([&] { read(second_, hopeful); }, throws(ErrorCode::kDeviceFailure, "it broke"));
  EXPECT_EQ(read(second_, run_kept(second_, input, increment)), 3);
}

TEST_F(StreamTest, NothingIsKeptWithBorrowedMemory) {
  const Storage owner = upload(first_, 1);
  const Storage borrowed = first_.borrow(std::make_shared<Buffer>(owner.buffer->address(), sizeof(int)));
  EXPECT_EQ(read(first_, run_kept(first_, borrowed, increment)), 3);
  *owner.buffer->address().as<int>() = 5;
  EXPECT_EQ(read(first_, run_kept(first_, borrowed, increment)), 7);
}

TEST_F(StreamTest, ABufferKeepsOnlySoManyCopies) {
  const Storage input = upload(first_, 1);
  const std::int64_t before = counters.live_bytes;
  for (int key = 0; key < 200; ++key) run_kept(first_, input, increment, key);
  EXPECT_LT(counters.live_bytes - before, 100 * kBufferAlignment);
  EXPECT_EQ(read(first_, run_kept(first_, input, must_not_run, 199)), 3);
}

TEST_F(StreamTest, ABlockIsFreeForAnotherStreamOnceItsUseIsRetired) {
  const Storage input = upload(first_, 1, kLarge);
  const std::uint64_t address = run(first_, input, increment).buffer->address().value;
  first_.synchronize();
  const Storage later = run(first_, upload(first_, 1), gated_increment());  // Its number must not pass for the use's.
  EXPECT_EQ(pool_.allocate(kLarge, second_)->address().value, address);
}

TEST_F(StreamTest, ThrottlingWaitsOnlyForTheOldestWork) {
  Storage value = upload(first_, 0);
  for (int i = 0; i < 9; ++i) value = run(first_, value, increment);
  for (int i = 0; i < 64; ++i) {
    first_.throttle();
    value = run(first_, value, gated_increment());
  }
  EXPECT_FALSE(value.outcome.submission->done());
  open_gate();
  EXPECT_EQ(read(first_, value), 73);
}

TEST_F(StreamTest, ALoopKeepsNoHistory) {
  Storage value = upload(first_, 0);
  const std::weak_ptr<Submission> start = value.outcome.submission;
  for (int i = 0; i < 200; ++i) {
    first_.throttle();
    value = run(first_, value, increment, true);
  }
  EXPECT_TRUE(start.expired());
  EXPECT_EQ(read(first_, value), 200);
}

}  // namespace
}  // namespace sinter::test
