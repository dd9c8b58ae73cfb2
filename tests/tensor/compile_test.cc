// Compiled functions: when they trace, what they reuse, and how they fail.
#include <atomic>
#include <functional>
#include <sstream>
#include <thread>

#include "sinter/sinter.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/runtime/throws.h"
#include "tests/tensor/traced_functions.h"

namespace sinter::test {
namespace {

using testing::Each;
using testing::ElementsAre;

Tensor indices(std::initializer_list<std::int64_t> values) { return tensor(values); }

std::int64_t growth(std::int64_t Stats::* total, const std::function<void()>& action) {
  const std::int64_t before = stats().*total;
  action();
  return stats().*total - before;
}

// Whether `action` ever holds more memory than there was before it.
bool allocates(const std::function<void()>& action) {
  reset_peak_bytes();
  return growth(&Stats::peak_bytes, action) != 0;
}

TEST(Compile, TracesOnceForEachSignature) {
  std::atomic traces = 0;
  const auto f = counted(traces, twice);
  const Tensor x = pair_of(1, 2);
  const auto call_all = [&] {
    EXPECT_THAT(floats(f(x)), ElementsAre(2, 4));
    EXPECT_THAT(floats(f(pair_of(3, 4))), ElementsAre(6, 8));
    EXPECT_EQ(f(reshape(x, {1, 2})).shape(), Shape({1, 2}));
    EXPECT_EQ(f(reshape(x, {2, 1})).shape(), Shape({2, 1}));
    EXPECT_THAT(f(tensor({1, 2})).to_vector<int>(), ElementsAre(2, 4));
    const NumericsScope scope({.strict = true});
    EXPECT_THAT(floats(f(x)), ElementsAre(2, 4));
  };
  call_all();
  EXPECT_EQ(traces, 5);
  const ScopedLimits forgetful({.cached_plans = 0});
  eval(x - x * x);  // This empties the plan cache, which a replay does not search.
  EXPECT_EQ(growth(&Stats::plans_restored, [&] { EXPECT_EQ(growth(&Stats::plans_built, call_all), 0); }), 0);
  EXPECT_EQ(traces, 5);
}

TEST(Compile, FollowsTheNumericsAndFusionOfEachCall) {
  const auto f = compile([](const Tensor& x, const Tensor& y) { return y - ((x + y) - x); });
  const Tensor x = tensor({BFloat16(256)});
  const Tensor y = tensor({BFloat16(1)});
  for (const bool strict : {false, true, false}) {
    const NumericsScope scope({.strict = strict});
    EXPECT_EQ(f(x, y).item<float>(), strict ? 1 : 0);
  }
  for (const bool fuse : {true, false, true}) {
    const FusionScope scope(fuse);
    EXPECT_EQ(growth(&Stats::kernels_launched, [&] { f(x, y); }), fuse ? 1 : 3);
  }
}

TEST(Compile, FollowsTheDevicesOfArgumentsAndTheDefaultDevice) {
  const Device usual = default_device();
  if (usual == Device::cpu()) GTEST_SKIP() << "needs a second device";
  const auto f = compile([](const Tensor& a, const Tensor& b) { return std::array{twice(a), twice(b), ones({2})}; });
  const Tensor x = pair_of(1, 2);
  const Tensor on_cpu = pair_of(3, 4).to(Device::cpu());
  EXPECT_EQ(f(x, x)[1].device(), usual);
  const auto [a, b, filled] = f(x, on_cpu);
  EXPECT_THAT(floats(a), ElementsAre(2, 4));
  EXPECT_THAT(floats(b), ElementsAre(6, 8));
  EXPECT_THAT((std::array{a.device(), b.device(), filled.device()}), ElementsAre(usual, Device::cpu(), usual));
  set_default_device(Device::cpu());
  EXPECT_EQ(f(x, on_cpu)[2].device(), Device::cpu());
  set_default_device(usual);
}

TEST(Compile, ResultsMayBeArgumentsConstantsDuplicatesViewsOrEmpty) {
  const Tensor constant = pair_of(8, 9);
  const auto f = compile([constant](const Tensor& x, const Tensor& nothing) {
    const Tensor y = twice(x);
    return Tensors{y, x, constant, y, reshape(x, {2, 1}), reshape(y, {2, 1}), ones({2}), nothing + 1, sum(nothing), {}};
  });
  for (const float first : {1.F, 3.F}) {
    const Tensors results = f(pair_of(first, 2), zeros({0, 3}));
    for (const int i : {0, 3, 5}) EXPECT_THAT(floats(results[i]), ElementsAre(2 * first, 4));
    for (const int i : {1, 4}) EXPECT_THAT(floats(results[i]), ElementsAre(first, 2));
    EXPECT_THAT(floats(results[2]), ElementsAre(8, 9));
    EXPECT_EQ(results[5].shape(), Shape({2, 1}));
    EXPECT_THAT(floats(results[6]), ElementsAre(1, 1));
    EXPECT_EQ(results[7].shape(), Shape({0, 3}));
    EXPECT_EQ(results[8].item<float>(), 0);
    EXPECT_FALSE(results[9].defined());
  }
}

TEST(Compile, PendingArgumentsAreComputedFirstUnlessTheyAreUnused) {
  const auto f = compile([](const Tensor& x, const Tensor& /*unused*/) { return twice(x); });
  const Tensor x = pair_of(1, 2);
  const Tensor pending = x + 1;
  EXPECT_EQ(growth(&Stats::kernels_launched, [&] { EXPECT_THAT(floats(f(pending, -x)), ElementsAre(4, 6)); }), 2);
  EXPECT_THAT(floats(pending), ElementsAre(2, 3));
  EXPECT_THAT(floats(f(flip(x, 0), x)), ElementsAre(4, 2));
}

TEST(Compile, CapturesAreConstantsAndAreComputedOnce) {
  Tensor weight = broadcast_to(sum(random::uniform({2})), {2});
  float scale = 0;
  const auto f = compile([&](const Tensor& x) { return x * scale + weight; });
  const Tensor x = pair_of(1, 2);
  const std::vector<float> first = floats(f(x));
  EXPECT_EQ(first, floats(weight));
  weight = weight + 1;  // This would overwrite it, were the trace not holding it.
  eval(weight);
  scale = 5;
  EXPECT_EQ(growth(&Stats::kernels_launched, [&] { EXPECT_EQ(floats(f(x)), first); }), 1);

  const Tensor total = sum(x);
  const auto g = compile([&](const Tensor& y) { return y + total; });
  const FusionScope unfused(false);
  g(x);
  EXPECT_EQ(growth(&Stats::kernels_launched, [&] { EXPECT_THAT(floats(g(x)), ElementsAre(4, 5)); }), 1);
}

TEST(Compile, DrawsWhatTheFunctionWould) {
  const auto noisy = [](const Tensor& x, random::Key key) {
    random::uniform({0});
    const Tensor noise = random::uniform({64});
    random::uniform({64});  // Draws that nothing uses count too.
    return Tensors{noise, noise - noise, dropout(x, 0.5), random::uniform({64}, key)};
  };
  const auto f = compile(noisy);
  const Tensor x = tensor(std::vector<float>(64, 1), {64});
  const auto draws_of = [&](const auto& function) {
    std::vector<std::vector<float>> draws;
    for (const std::uint64_t seed : {1, 2}) {
      random::seed(seed);
      for (const std::uint64_t key : {0, 0, 1}) {
        const Tensors results = function(x, random::key(key));
        eval(results);
        for (const Tensor& result : results) draws.push_back(floats(result));
      }
    }
    return std::pair(draws, random::state());
  };
  const auto [draws, state] = draws_of(f);
  EXPECT_NE(draws[0], draws[4]);
  EXPECT_THAT(draws[1], Each(0));
  EXPECT_TRUE(std::pair(draws, state) == draws_of(noisy));

  const auto seeding = compile([] { return random::seed(1), 0; });
  EXPECT_THAT(seeding, throws(ErrorCode::kInvalidArgument, "seeds the random generator"));
  EXPECT_THAT(compile([] { return random::state().counter; }), throws(ErrorCode::kInvalidArgument, "its state"));
}

TEST(Compile, ReusesWhatIsMovedInAndNothingElse) {
  const auto f = compile(twice);
  Tensor x = pair_of(1, 2);
  EXPECT_FALSE(allocates([&] { x = f(std::move(x)); }));
  EXPECT_TRUE(allocates([&] { f(x); }));
  EXPECT_THAT(floats(x), ElementsAre(2, 4));
  const auto expect_spared = [&](const std::function<Tensor(const Tensor&)>& make_witness) {
    Tensor y = pair_of(3, 3);
    const Tensor witness = make_witness(y);
    EXPECT_THAT(floats(f(std::move(y))), Each(6));
    EXPECT_THAT(floats(witness), Each(3));
  };
  expect_spared([](const Tensor& y) { return y; });
  expect_spared([](const Tensor& y) { return reshape(y, {2, 1}); });
  expect_spared([](const Tensor& y) { return flip(y, 0); });
  const auto [doubled, returned] = compile([](const Tensor& y) { return std::pair(twice(y), y); })(pair_of(3, 3));
  EXPECT_THAT(floats(doubled), Each(6));
  EXPECT_THAT(floats(returned), Each(3));

  const auto step = compile([](const Tensors& in) { return Tensors{twice(in[0]), twice(in[1])}; });
  Tensors state{pair_of(1, 2), pair_of(3, 4)};
  EXPECT_FALSE(allocates([&] { state = step(std::move(state)); }));
  const Tensor kept = state[1];
  state = step(std::move(state));
  EXPECT_THAT(floats(state[1]), ElementsAre(12, 16));
  EXPECT_THAT(floats(kept), ElementsAre(6, 8));

  if (default_device() != Device::cpu()) return;
  const std::array<float, 2> mine{1, 2};
  alignas(64) std::array<float, 2> lent = mine;
  EXPECT_THAT(floats(f(borrow(lent.data(), sizeof(lent), {2}, f32, Device::cpu()))), ElementsAre(2, 4));
  EXPECT_EQ(lent, mine);
}

TEST(Compile, OneTensorMayBePassedTwice) {
  std::atomic traces = 0;
  const auto f = counted(traces, [](const Tensor& a, const Tensor& b) { return twice(a) + flip(b, 0); });
  // Large enough that overwriting `a` would spoil `b` before it is read.
  constexpr int kSize = 4096;
  Tensor x = arange(kSize, f32);
  const std::vector<float> expected = floats(x + (kSize - 1));
  EXPECT_EQ(floats(f(x, x)), expected);
  EXPECT_EQ(floats(f(x, x + 0)), expected);
  const Tensor& same_handle = x;
  EXPECT_EQ(floats(f(std::move(x), same_handle)), expected);
  EXPECT_EQ(traces, 1);
}

TEST(Compile, ABadIndexSpoilsOnlyItsOwnResultsOfItsOwnCall) {
  const Tensor table = pair_of(5, 6);
  const auto f = compile([&](const Tensor& at, const Tensor& x) { return std::pair(take(table, at, 0), twice(x)); });
  const Tensor bad = f(indices({0, 2}), table).first;
  const auto [good, from_bad] = f(indices({1, 0}), bad);
  EXPECT_THAT([&] { floats(bad); }, throws(ErrorCode::kIndexOutOfRange, "compile_test.cc"));
  EXPECT_THAT([&] { floats(from_bad); }, throws(ErrorCode::kIndexOutOfRange, "extent is 2"));
  EXPECT_THAT(floats(good), ElementsAre(6, 5));
}

TEST(Compile, ATracedValueCannotBeRead) {
  const Tensor x = pair_of(1, 2);
  const auto expect_refused = [&](const std::function<void(const Tensor&)>& use, const std::string& text) {
    const auto f = compile([&](const Tensor& y) { return use(y), y; });
    EXPECT_THAT([&] { f(x); }, throws(ErrorCode::kTracedValue, text));
  };
  expect_refused([](const Tensor& y) { static_cast<void>(y.to_vector<float>()); }, "compile_test.cc");
  expect_refused([](const Tensor& y) { eval(y + 1); }, "has no value");
  expect_refused([](const Tensor& y) { explain(y + 1); }, "has no value");
  expect_refused([](const Tensor& y) { std::ostringstream() << y; }, "has no value");
  expect_refused([](const Tensor& /*y*/) { floats(random::uniform({2})); }, "random draw");
  const auto reads_capture = compile([&](const Tensor& y) { return y * floats(x + 1)[0]; });
  EXPECT_THAT(floats(reads_capture(x)), ElementsAre(2, 4));
}

TEST(Compile, ATracedValueCannotEscape) {
  const Tensor x = pair_of(1, 2);
  Tensor outside;
  const auto keeps = compile([&](const Tensor& a, const Tensor& b) { return outside = b + 1, a; });
  EXPECT_THAT([&] { keeps(x, x); }, throws(ErrorCode::kTracedValue, "tensor 1 of the arguments (f32 (2)) escapes"));
  EXPECT_THAT([&] { floats(outside * 2); }, throws(ErrorCode::kTracedValue));
  EXPECT_THAT([&] { compile(twice)(outside); }, throws(ErrorCode::kTracedValue));
  EXPECT_THAT(compile([&] { return outside * 2; }), throws(ErrorCode::kTracedValue, "another trace"));
  EXPECT_THAT(compile([&] { return outside = random::uniform({2}); }), throws(ErrorCode::kTracedValue, "random draw"));
}

TEST(Compile, AFailedCallLeavesNothingBehind) {
  bool fails = true;
  const auto f = compile([&](const Tensor& x) {
    random::uniform({2});
    return fails ? throw std::logic_error("mine") : flip(x, 0);
  });
  Tensors x{pair_of(1, 2)};
  const random::State before = random::state();
  EXPECT_THROW(f(std::move(x[0])), std::logic_error);
  EXPECT_TRUE(random::state() == before);
  fails = false;
  EXPECT_THAT(floats(f(std::move(x[0]))), ElementsAre(2, 1));
  EXPECT_FALSE(x[0].defined());

  const auto huge = compile([](const Tensor& y) { return std::pair(twice(y), broadcast_to(y, {1 << 24, 2})); });
  x[0] = pair_of(1, 2);
  const ScopedLimits limits({.memory_bytes = 1 << 24});
  EXPECT_THAT([&] { huge(std::move(x[0])); }, throws(ErrorCode::kOutOfMemory));
  EXPECT_THAT(floats(x[0]), ElementsAre(1, 2));
}

TEST(Compile, AnInnerFunctionBecomesPartOfTheOuter) {
  const auto inner = compile(twice);
  const auto outer = compile([inner](const Tensor& x) { return inner(inner(x) + 1); });
  const Tensor x = pair_of(1, 2);
  EXPECT_EQ(growth(&Stats::kernels_launched, [&] { EXPECT_THAT(floats(outer(x)), ElementsAre(6, 10)); }), 1);
  const std::function<Tensor(Tensor)> erased = compile(std::cref(inner));
  EXPECT_THAT(floats(erased(x)), ElementsAre(2, 4));
}

TEST(Compile, ATraceIsNotCutByTheBudget) {
  const ScopedLimits limits({.pending_ops = 2});
  const auto f = compile([](Tensor x) {
    for (int i = 0; i < 8; ++i) x = x + 1;
    return x;
  });
  EXPECT_EQ(growth(&Stats::kernels_launched, [&] { EXPECT_THAT(floats(f(pair_of(1, 2))), ElementsAre(9, 10)); }), 1);
}

TEST(Compile, ThreadsShareOneTrace) {
  std::atomic traces = 0;
  const Tensor step = pair_of(1, 2);
  const auto f = counted(traces, [&](const Tensor& x) { return x + step; });
  const auto count = [f](float start) {
    Tensor x = pair_of(start, 0);
    for (int i = 0; i < 100; ++i) x = i % 2 == 0 ? f(x) : f(std::move(x));
    EXPECT_THAT(floats(x), ElementsAre(start + 100, 200));
  };
  for (std::array threads{std::thread(count, 0), std::thread(count, 1), std::thread(count, 2)};
       auto& thread : threads) {
    thread.join();
  }
  EXPECT_EQ(traces, 1);
}

TEST(Compile, ForgetsTheTraceThatHasGoneUnusedTheLongestAndItsConstants) {
  std::atomic traces = 0;
  const Tensor x = pair_of(1, 2);
  const auto calls = [&] {
    const auto f = counted(traces, [](const Tensor& y, int k) { return y + pair_of(k, k); }, {.cached_traces = 2});
    const std::int64_t before = stats().live_bytes;
    for (const int k : {0, 1, 0, 2, 0, 1}) EXPECT_THAT(floats(f(x, k)), ElementsAre(1 + k, 2 + k));
    EXPECT_EQ(stats().live_bytes - before, 2 * 256);
  };
  EXPECT_EQ(growth(&Stats::live_bytes, calls), 0);
  EXPECT_EQ(traces, 4);
  EXPECT_THAT([] { compile(twice, {.cached_traces = 0}); }, throws(ErrorCode::kInvalidArgument, "cached_traces is 0"));
}

TEST(Compile, PreparesWithoutRunningOrAllocating) {
  std::atomic traces = 0;
  const auto f = counted(traces, [](const Tensor& x) { return x * 3 + random::uniform(x.shape()) * 0; });
  const random::State state = random::state();
  const auto prepare = [&] {
    for (const std::int64_t size : {2, 3, 1 << 28}) f.prepare(zeros({size}));
  };
  EXPECT_EQ(growth(&Stats::kernels_launched, [&] { EXPECT_FALSE(allocates(prepare)); }), 0);
  EXPECT_TRUE(random::state() == state);
  const Stats before = stats();
  const Tensor x = pair_of(1, 2);
  EXPECT_THAT(floats(f(x)), ElementsAre(3, 6));
  EXPECT_THAT(floats(f(tensor({1.F, 2.F, 3.F}))), ElementsAre(3, 6, 9));
  EXPECT_EQ(stats().plans_built + stats().plans_restored, before.plans_built + before.plans_restored);
  EXPECT_EQ(stats().kernels_compiled, before.kernels_compiled);
  EXPECT_EQ(traces, 3);
}

TEST(Compile, WeightsAreRepackedOnceWhetherCapturedOrPassed) {
  const auto filters = [](float value) { return tensor(std::vector<float>(8 * 8 * 3 * 3, value), {8, 8, 3, 3}); };
  const auto convolve = [](const Tensor& x, const Tensor& weight) { return conv2d(x, weight); };
  const Tensor x = tensor(std::vector<float>(8 * 16 * 16, 1), {1, 8, 16, 16});
  const auto launches = [](float expected, const std::function<Tensor()>& call) {
    return growth(&Stats::kernels_launched, [&] { EXPECT_THAT(floats(call()), Each(expected)); });
  };
  const auto captures = compile([&, weight = filters(1)](const Tensor& y) { return convolve(y, weight); });
  const std::int64_t first = launches(72, [&] { return captures(x); });
  EXPECT_EQ(launches(72, [&] { return captures(x); }), first - 1);
  const auto takes = compile(convolve);
  for (const float value : {2.F, 3.F}) {
    const Tensor weight = filters(value);
    for (const std::int64_t count : {first, first - 1})
      EXPECT_EQ(launches(72 * value, [&] { return takes(x, weight); }), count);
  }
}

TEST(Compile, PlansAreRestoredFromDiskWithTheCallersOwnConstants) {
  const ScopedCacheDir folder;
  const ScopedLimits forgetful({.cached_plans = 0});
  const Tensor x = tensor(std::vector<float>(7, 1), {7});
  const auto call = [&](float k) { EXPECT_THAT(floats(compile([k](const Tensor& y) { return y * k; })(x)), Each(k)); };
  EXPECT_EQ(growth(&Stats::plans_built, [&] { call(2); }), 1);
  EXPECT_EQ(growth(&Stats::plans_restored, [&] { call(3); }), 1);
}

}  // namespace
}  // namespace sinter::test
