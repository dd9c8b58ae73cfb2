// What is kept between uses: entries in memory, entries on disk, and plans as bytes.
#include <sys/stat.h>
#include <unistd.h>

#include <barrier>
#include <fstream>
#include <thread>

#include "runtime/disk_store.h"
#include "runtime/lru_cache.h"
#include "runtime/plan_check.h"
#include "runtime/plan_file.h"
#include "sinter/disk_cache.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/runtime/throws.h"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;

Bytes bytes(std::string_view text) {
  const ByteView view = std::as_bytes(std::span(text));
  return {view.begin(), view.end()};
}

TEST(LruCache, EvictsWhatHasGoneUnusedTheLongest) {
  LruCache<int> cache;
  cache.insert(bytes("a"), std::make_shared<int>(1), 2);
  cache.insert(bytes("b"), std::make_shared<int>(2), 2);
  EXPECT_EQ(*cache.insert(bytes("a"), std::make_shared<int>(9), 2), 1);
  cache.insert(bytes("c"), std::make_shared<int>(3), 2);
  EXPECT_EQ(cache.find(bytes("b")), nullptr);
  EXPECT_EQ(*cache.find(bytes("a")), 1);
  EXPECT_EQ(*cache.insert(bytes("d"), std::make_shared<int>(4), 0), 4);
  EXPECT_EQ(cache.find(bytes("d")), nullptr);
}

class DiskStoreTest : public testing::Test {
 protected:
  void save(std::string_view key, std::string_view value) { store_.save(EntryKind::kPlan, bytes(key), bytes(value)); }
  static std::optional<Bytes> load(std::string_view key) { return DiskStore::load(EntryKind::kPlan, bytes(key)); }

  ScopedCacheDir folder_;
  DiskStore store_;
};

TEST_F(DiskStoreTest, GivesBackTheLastValueOfTheSameKeyAndKind) {
  save("key", "old");
  save("key", "new");
  EXPECT_EQ(load("key"), bytes("new"));
  EXPECT_EQ(load("kex"), std::nullopt);
  EXPECT_EQ(DiskStore::load(EntryKind::kKernel, bytes("key")), std::nullopt);
  EXPECT_EQ(folder_.files().size(), 1);
}

TEST_F(DiskStoreTest, AnEntryOfAnyOtherLengthIsMissing) {
  save("key", "value");
  const fs::path file = folder_.files().at(0);
  const std::uintmax_t size = fs::file_size(file);
  for (std::uintmax_t length = 0; length < size + 9; ++length) {
    save("key", "value");
    fs::resize_file(file, length);
    EXPECT_EQ(load("key").has_value(), length == size) << length;
  }
}

TEST_F(DiskStoreTest, AnEntryWithAnyBitFlippedIsMissing) {
  save("key", "value");
  const fs::path file = folder_.files().at(0);
  for (int bit = 0; bit < 8 * static_cast<int>(fs::file_size(file)); ++bit) {
    save("key", "value");
    std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = stream.seekg(bit / 8).get();
    stream.seekp(bit / 8).put(static_cast<char>(byte ^ (1 << bit % 8))).flush();
    EXPECT_EQ(load("key"), std::nullopt) << bit;
  }
}

TEST_F(DiskStoreTest, AnotherKeysEntryUnderTheSameNameIsMissing) {
  save("one", "1");
  const fs::path first = folder_.files().at(0);
  fs::remove(first);
  save("two", "2");
  fs::rename(folder_.files().at(0), first);
  EXPECT_EQ(load("one"), std::nullopt);
}

TEST_F(DiskStoreTest, WhatIsNotAPlainFileIsMissing) {
  save("key", "value");
  const fs::path file = folder_.files().at(0);
  fs::rename(file, folder_.path() / "elsewhere");
  fs::create_symlink("elsewhere", file);
  EXPECT_EQ(load("key"), std::nullopt);
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), S_IRWXU), 0);
  EXPECT_EQ(load("key"), std::nullopt);
  fs::remove(file);
  fs::create_directory(file);
  save("key", "value");
  EXPECT_EQ(load("key"), std::nullopt);
  EXPECT_EQ(folder_.files().size(), 2) << "a write that failed left its file behind";
}

TEST_F(DiskStoreTest, WhatAKilledProcessWithTheSameIdHasLeftIsNotInTheWay) {
  save("key", "old");
  const std::string file = folder_.files().at(0);
  for (const char* end : {".0.tmp", ".1.tmp"}) std::ofstream(file + "." + std::to_string(getpid()) + end) << "SINTER";
  save("key", "new");
  EXPECT_EQ(load("key"), bytes("new"));
}

TEST_F(DiskStoreTest, NothingThatOthersCanWriteIsTrusted) {
  save("key", "value");
  for (const fs::path& path : {folder_.files().at(0), folder_.path()}) {
    for (const fs::perms permission : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(path, permission, fs::perm_options::add);
      EXPECT_EQ(load("key"), std::nullopt);
      fs::permissions(path, permission, fs::perm_options::remove);
      EXPECT_EQ(load("key"), bytes("value"));
    }
  }
  EXPECT_TRUE(disk_cache_usage().is_trusted);
  fs::permissions(folder_.path(), fs::perms::all);
  EXPECT_FALSE(disk_cache_usage().is_trusted);
  save("other", "value");
  EXPECT_EQ(folder_.files().size(), 1);
}

TEST_F(DiskStoreTest, MakesItsFolderPrivate) {
  set_cache_dir(folder_.path() / "a" / "b");
  save("key", "value");
  EXPECT_EQ(load("key"), bytes("value"));
  EXPECT_EQ(fs::status(cache_dir()).permissions(), fs::perms::owner_all);
}

TEST_F(DiskStoreTest, AFolderThatCannotBeMadeOrWrittenIsHarmless) {
  save("key", "value");
  fs::permissions(folder_.path(), fs::perms::owner_write, fs::perm_options::remove);
  save("other", "value");
  EXPECT_EQ(load("key"), bytes("value"));
  fs::permissions(folder_.path(), fs::perms::owner_all);
  for (const fs::path& path : {fs::path(), folder_.files().at(0) / "under-a-file"}) {
    set_cache_dir(path);
    save("key", "value");
    EXPECT_EQ(load("key"), std::nullopt);
  }
}

TEST_F(DiskStoreTest, StaysWithinItsLimitAndKeepsWhatIsUsedAndWhatIsNotItsOwn) {
  constexpr std::int64_t kEntries = 16;
  const ScopedLimits scope({.disk_cache_bytes = kEntries * 4096});
  const fs::path foreign = folder_.path() / (std::string(32, 'a') + ".jpg");
  std::ofstream(foreign) << "a user's file";
  save("favourite", "value");
  for (int i = 0; i < 100; ++i) {
    save(std::to_string(i), "value");
    ASSERT_EQ(load("favourite"), bytes("value"));
    ASSERT_LE(folder_.files().size(), kEntries + 1);
  }
  save("too large", std::string(kEntries * 4096, 'x'));
  EXPECT_EQ(load("too large"), std::nullopt);
  EXPECT_EQ(load("0"), std::nullopt);
  EXPECT_EQ(load("99"), bytes("value"));
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_F(DiskStoreTest, ThreadsThatSaveTogetherStayWithinTheLimit) {
  constexpr int kThreads = 8;
  const ScopedLimits scope({.disk_cache_bytes = 1 << 20});
  const std::string value(200'000, 'x');
  std::int64_t most = 0;
  std::barrier round_end(kThreads, [&]() noexcept { most = std::max(most, disk_cache_usage().bytes); });
  std::vector<std::jthread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = std::jthread([&, i] {
      for (int round = 0; round < 50; ++round) {
        save(std::to_string((round * kThreads) + i), value);
        round_end.arrive_and_wait();
      }
    });
  }
  threads.clear();
  EXPECT_THAT(most, testing::AllOf(testing::Ge(1'000'000), testing::Le(1 << 20)));
}

TEST_F(DiskStoreTest, ClearingRemovesWhatIsCountedAndNothingElse) {
  save("a", "value");
  save("b", std::string(4096, 'x'));
  store_.save(EntryKind::kKernel, bytes("a"), bytes("value"));
  std::ofstream(folder_.path() / "holiday.plan") << "a user's file";
  fs::create_directory(folder_.path() / (std::string(32, 'a') + ".plan"));
  EXPECT_THAT(disk_cache_usage(), testing::FieldsAre(2, 1, 4 * 4096, true));
  EXPECT_THAT(clear_disk_cache(), testing::FieldsAre(2, 1, 4 * 4096, true));
  EXPECT_THAT(disk_cache_usage(), testing::FieldsAre(0, 0, 0, true));
  EXPECT_EQ(load("a"), std::nullopt);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 2);
}

TEST_F(DiskStoreTest, AMissingFolderHoldsNothingAndAFileIsNoFolder) {
  const fs::path path = folder_.path() / "other";
  set_cache_dir(path);
  EXPECT_THAT(clear_disk_cache(), testing::FieldsAre(0, 0, 0, true));
  std::ofstream(path) << "a user's file";
  EXPECT_THAT(disk_cache_usage, throws(ErrorCode::kIo, "Not a directory"));
}

class SavedState : public Operation {
 public:
  explicit SavedState(ByteView state) : state_(state.begin(), state.end()) {}
  void run(RunContext& /*context*/) const override {}
  [[nodiscard]] Bytes save() const override { return state_; }
  [[nodiscard]] std::int64_t scratch_bytes() const override { return 64; }

 private:
  Bytes state_;
};

std::unique_ptr<Operation> resolve(std::string_view provider, std::uint32_t revision, ByteView state) {
  return provider == "mine" && revision == 7 ? std::make_unique<SavedState>(state) : nullptr;
}

// take(dead input, live input) + scalar
Graph example_graph() {
  return {.nodes = {{.op = Op::kInput, .shape = {4}, .attributes = {0}, .dead = true},
                    {.op = Op::kInput, .dtype = i64, .shape = {4}, .attributes = {1}},
                    {.op = Op::kTake, .shape = {4}, .operands = {0, 1}, .attributes = {0, 0}},
                    {.op = Op::kScalar, .shape = {4}, .attributes = {0}},
                    {.op = Op::kAdd, .shape = {4}, .operands = {2, 3}}},
          .outputs = {4}};
}

Plan example_plan() {
  using enum Place::Kind;
  const auto operation = std::make_shared<SavedState>(bytes("state"));
  return {.steps = {{"mine", 7, operation, {{kInput, 0}, {kInput, 1}}, {{kArena, 0}}, {}, {0}, 256},
                    {"mine", 7, operation, {{kArena, 0}}, {{kResult, 0}}, {0}, {}, 256}},
          .results = {{16, 0}, {8, std::nullopt}},
          .deliveries = {{4, {kResult, 0}}},
          .arena_bytes = 512};
}

TEST(PlanFile, RestoresWhatWasSaved) {
  const Plan plan = example_plan();
  const Plan restored = restore_plan(save_plan(plan), resolve);
  EXPECT_NO_THROW(check_plan(restored, example_graph()));
  ASSERT_EQ(restored.steps.size(), 2);
  for (std::size_t i = 0; i < 2; ++i) {
    const auto fields = [](const Step& s) {
      return std::tuple(s.provider, s.revision, s.operation->save(), s.inputs, s.outputs, s.scalars, s.checks,
                        s.scratch_offset);
    };
    EXPECT_TRUE(fields(restored.steps[i]) == fields(plan.steps[i]));
    EXPECT_EQ(restored.results.at(i).reused_input, plan.results[i].reused_input);
  }
}

TEST(PlanFile, NeedsTheProviderAtItsRevision) {
  Plan plan = example_plan();
  plan.steps[1].revision = 8;
  EXPECT_THAT([&] { restore_plan(save_plan(plan), resolve); }, throws(ErrorCode::kBadFile, "revision 8"));
}

TEST(PlanFile, IsStaleOnceAStepNeedsMoreScratch) {
  struct Grown final : SavedState {
    using SavedState::SavedState;
    [[nodiscard]] std::int64_t scratch_bytes() const override { return 65; }
  };
  const auto grow = [](auto, auto, ByteView state) { return std::make_unique<Grown>(state); };
  EXPECT_THAT([&] { restore_plan(save_plan(example_plan()), grow); }, throws(ErrorCode::kVersionMismatch, "scratch"));
}

TEST(PlanFile, DamagedBytesGiveAnErrorOrAPlanThatCanBeChecked) {
  const Bytes saved = save_plan(example_plan());
  std::size_t rejected = 0;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    Bytes flipped = saved;
    flipped[i] ^= std::byte{0x84};
    for (const Bytes& damaged : {flipped, Bytes(saved.data(), saved.data() + i)}) {
      try {
        check_plan(restore_plan(damaged, resolve), example_graph());
      } catch (const Error&) {
        ++rejected;
      }
    }
  }
  EXPECT_GT(rejected, saved.size());
}

TEST(PlanFile, EveryIndexAndOffsetIsCheckedAgainstTheGraph) {
  using enum Place::Kind;
  const std::vector<void (*)(Plan&)> faults = {
      [](Plan& p) { p.steps[0].inputs[1].index = 2; },
      [](Plan& p) { p.steps[0].inputs[1].index = -1; },
      [](Plan& p) { p.steps[0].inputs[1].kind = static_cast<Place::Kind>(3); },
      [](Plan& p) { p.steps[0].outputs[0].index = 512; },
      [](Plan& p) { p.steps[0].outputs[0].index = 4; },
      [](Plan& p) { p.steps[0].outputs[0] = {kInput, 1}; },
      [](Plan& p) { p.steps[1].outputs[0].index = 2; },
      [](Plan& p) { p.steps[0].checks = {1}; },
      [](Plan& p) { p.steps[1].scalars = {1}; },
      [](Plan& p) { p.arena_bytes = 300; },
      [](Plan& p) { p.results[1] = {32, 1}; },
      [](Plan& p) { p.results[1] = {8, 0}; },
      [](Plan& p) { p.results[1] = {8, 2}; },
      [](Plan& p) { p.deliveries.clear(); },
      [](Plan& p) { p.deliveries.push_back(p.deliveries[0]); },
      [](Plan& p) { p.deliveries[0].node = 5; },
      [](Plan& p) { p.deliveries[0].place = {kResult, 1}; },
      [](Plan& p) { p.deliveries[0].place = {kArena, 0}; },
  };
  for (std::size_t i = 0; i < faults.size(); ++i) {
    Plan plan = example_plan();
    faults[i](plan);
    EXPECT_THAT([&] { check_plan(plan, example_graph()); }, throws(ErrorCode::kInternal)) << "fault " << i;
  }
}

}  // namespace
}  // namespace sinter::test
