// When launches are recorded, patched and forgotten, on a queue that only counts.
#include "runtime/recording_cache.h"

#include <optional>
#include <stdexcept>
#include <string>

#include "runtime/executor.h"
#include "tests/runtime/throws.h"

namespace sinter::test {
namespace {

class CountingQueue final : public Queue {
 public:
  explicit CountingQueue(Recordings kind) : kind_(kind) {}

  [[nodiscard]] Recordings recordings() const override { return kind_; }
  std::unique_ptr<Recording> make_recording() override { return std::make_unique<Counted>(*this); }

  void launch(const LoadedKernel& kernel, std::uint32_t groups, ByteView arguments) override {
    if (&kernel == unlaunchable) throw Error(ErrorCode::kDeviceFailure, "no room");
    launched.add(kernel, groups, arguments);
  }

  void upload(Address /*destination*/, ByteView /*source*/) override {}
  void download(std::span<std::byte> /*destination*/, Address /*source*/) override {}
  void copy(Address /*destination*/, Address /*source*/, std::int64_t /*bytes*/) override {}
  void call_on_host(std::function<void()> /*function*/) override {}
  void wait_for(const std::shared_ptr<const Fence>& /*fence*/) override {}
  std::shared_ptr<const Timestamp> timestamp() override { return nullptr; }
  std::shared_ptr<const Fence> signal() override { return nullptr; }

  int live = 0;
  int assigned = 0;
  bool busy = false;
  bool refuses = false;
  const LoadedKernel* unlaunchable = nullptr;
  LaunchList launched;
  std::optional<LaunchList> enqueued;

 private:
  class Counted final : public Recording {
   public:
    explicit Counted(CountingQueue& queue) : queue_(queue) { ++queue_.live; }
    ~Counted() override { --queue_.live; }

    bool assign(const LaunchList& launches) override {
      if (queue_.refuses) throw Error(ErrorCode::kDeviceFailure, "refused");
      if (queue_.busy) return false;
      ++queue_.assigned;
      launches_ = launches;
      return true;
    }
    void enqueue() override { queue_.enqueued = launches_; }

   private:
    CountingQueue& queue_;
    LaunchList launches_;
  };

  Recordings kind_;
};

LoadedPlan plan_of(std::size_t kernels) {
  LoadedPlan plan;
  for (std::size_t i = 0; i < kernels; ++i) plan.kernels.push_back({std::make_shared<LoadedKernel>()});
  return plan;
}

struct Runs {
  explicit Runs(Recordings kind) : queue(kind) {}

  // Whether the run was replayed, in which case it checks that it was with these arguments.
  bool run(std::uint64_t argument, std::uint32_t groups = 1) {
    LaunchList launches;
    for (const auto& step : plan.kernels) launches.add(*step.front(), groups, std::as_bytes(std::span(&argument, 1)));
    queue.enqueued.reset();
    const bool replayed = cache.replay(plan, launches);
    EXPECT_TRUE(replayed ? queue.enqueued == launches : !queue.enqueued);
    return replayed;
  }

  CountingQueue queue;
  RecordingCache cache{queue};
  LoadedPlan plan = plan_of(RecordingCache::kFewestLaunches);
};

TEST(RecordingCache, SuitsLongPlansOfKernelsAlone) {
  Runs runs(Recordings::kFixed);
  EXPECT_TRUE(runs.cache.suits(runs.plan));
  EXPECT_FALSE(runs.cache.suits(plan_of(RecordingCache::kFewestLaunches - 1)));
  EXPECT_FALSE(Runs(Recordings::kNone).cache.suits(runs.plan));
  runs.plan.kernels.emplace_back();
  EXPECT_FALSE(runs.cache.suits(runs.plan));
}

TEST(RecordingCache, ALoopOverAFewSetsOfArgumentsRecordsEachOnce) {
  for (const Recordings kind : {Recordings::kFixed, Recordings::kPatchable}) {
    Runs runs(kind);
    constexpr int kSets = RecordingCache::kMostArgumentSets;
    EXPECT_FALSE(runs.run(0));
    for (int i = 0; i < kSets; ++i) EXPECT_EQ(runs.run(i), kind == Recordings::kPatchable);
    for (int i = 0; i < 5 * kSets; ++i) EXPECT_TRUE(runs.run(i % kSets));
    EXPECT_EQ(runs.queue.assigned, kSets);
  }
}

TEST(RecordingCache, ArgumentsThatNeverRepeatArePatchedInOrNotRecordedAtAll) {
  Runs fixed(Recordings::kFixed);
  Runs patchable(Recordings::kPatchable);
  for (std::uint32_t i = 0; i < 20; ++i) {
    EXPECT_FALSE(fixed.run(i / 2, 1 + i % 2));
    EXPECT_EQ(patchable.run(i / 2, 1 + i % 2), i > 0);
  }
  EXPECT_EQ(fixed.queue.live, 0);
  EXPECT_EQ(patchable.queue.live, RecordingCache::kMostArgumentSets);
}

TEST(RecordingCache, ABusyRecordingIsNotReplayedWithItsOldArguments) {
  Runs runs(Recordings::kFixed);
  for (int i = 0; i < 30; ++i) runs.run(i / 3);
  runs.queue.busy = true;
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(runs.run(100));
  runs.queue.busy = false;
  EXPECT_TRUE(runs.run(100));
}

TEST(RecordingCache, ADriverThatRefusesIsNotAskedAgain) {
  Runs runs(Recordings::kPatchable);
  runs.queue.refuses = true;
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(runs.run(0));
  runs.queue.refuses = false;
  EXPECT_FALSE(runs.run(0));
  EXPECT_EQ(runs.queue.live, 0);
}

TEST(RecordingCache, KeepsKernelsLoadedUntilNewerSequencesTakeItsRoom) {
  Runs runs(Recordings::kPatchable);
  const std::weak_ptr<const LoadedKernel> first = runs.plan.kernels[0][0];
  for (int sequence = 0; sequence < 3; ++sequence) {
    EXPECT_FALSE(first.expired());
    runs.run(0);
    EXPECT_TRUE(runs.run(0));
    runs.plan = plan_of(RecordingCache::kMostLaunches / 2);
  }
  EXPECT_TRUE(first.expired());
  EXPECT_EQ(runs.queue.live, 2);
}

// Launches its kernel on as many workgroups as its scalar says, and throws for none.
class LaunchingOperation final : public Operation {
 public:
  void run(RunContext& context) const override {
    if (context.scalar(0) == 0) throw std::logic_error("oops");
    context.launch(0, context.scalar(0), {});
  }
  [[nodiscard]] Bytes save() const override { return {}; }
};

TEST(Executor, ACollectedRunFailsInTheNameOfItsStep) {
  CountingQueue queue(Recordings::kFixed);
  Executor executor(queue);
  LoadedPlan plan = plan_of(RecordingCache::kFewestLaunches);
  std::vector<std::uint64_t> scalars;
  for (std::uint32_t i = 0; i < plan.kernels.size(); ++i) {
    plan.plan.steps.push_back(
        {.provider = std::to_string(i), .operation = std::make_shared<LaunchingOperation>(), .scalars = {i}});
    scalars.push_back(i == 4 ? 0 : i + 1);
  }
  const auto execute = [&] { executor.execute(plan, {}, scalars, {}, nullptr); };
  EXPECT_THAT(execute, throws(ErrorCode::kProviderFailed, "provider '4' failed: oops"));
  EXPECT_EQ(queue.launched.size(), 0);

  scalars[4] = 1;
  queue.unlaunchable = plan.kernels[2][0].get();
  EXPECT_THAT(execute, throws(ErrorCode::kDeviceFailure, "provider '2' failed: no room"));
  ASSERT_EQ(queue.launched.size(), 2);
  EXPECT_EQ(queue.launched[1].groups, 2);
}

}  // namespace
}  // namespace sinter::test
