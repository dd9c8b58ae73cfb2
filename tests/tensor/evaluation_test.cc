// Evaluation on one thread: what runs when, what is stored, what is cached, and where failures go.
#include <functional>

#include "sinter/sinter.h"
#include "tensor/record.h"
#include "tests/runtime/scoped_settings.h"
#include "tests/runtime/throws.h"

namespace sinter::test {
namespace {

using testing::Each;
using testing::ElementsAre;

// How much one of the totals grows while `action` runs.
std::int64_t growth(std::int64_t Stats::* total, const std::function<void()>& action) {
  const std::int64_t before = stats().*total;
  action();
  return stats().*total - before;
}

std::int64_t launches(const std::function<void()>& action) { return growth(&Stats::kernels_launched, action); }

std::vector<float> floats(const Tensor& x) { return x.to_vector<float>(); }

Tensor indices(std::initializer_list<std::int64_t> values) { return tensor(values); }

bool is_complete(const Tensor& x) { return snapshot(std::span(&x, 1)).graph.nodes.back().op == Op::kInput; }

TEST(Evaluation, NothingRunsUntilAValueIsNeededAndThenOnlyOnce) {
  Tensor y;
  EXPECT_EQ(launches([&] { y = tensor({1.F, 2.F}) * 2 + 1; }), 0);
  EXPECT_EQ(launches([&] { EXPECT_EQ(explain(y).segments.size(), 1); }), 0);
  EXPECT_EQ(launches([&] { EXPECT_THAT(floats(y), ElementsAre(3, 5)); }), 1);
  EXPECT_EQ(launches([&] { eval({y, y}).wait(); }), 0);
  EXPECT_TRUE(explain(y).segments.empty());
}

TEST(Evaluation, AFusionScopeRunsOpByOpUnderAPlanOfItsOwn) {
  const Tensor x = tensor({1.F, 2.F});
  const auto run = [&] { EXPECT_THAT(floats(x * 2 + 1), ElementsAre(3, 5)); };
  EXPECT_EQ(launches(run), 1);
  {
    const FusionScope scope(false);
    EXPECT_EQ(launches(run), 2);
  }
  EXPECT_EQ(launches(run), 1);
}

TEST(Evaluation, AnOpKeepsTheNumericsUnderWhichItWasRecorded) {
  const Tensor x = tensor({BFloat16(256)});
  const Tensor y = tensor({BFloat16(1)});
  const auto record = [&](bool strict) {
    const NumericsScope scope({.strict = strict});
    return y - ((x + y) - x);
  };
  for (const bool strict : {false, true, false}) EXPECT_EQ(record(strict).item<float>(), strict ? 1 : 0);
}

TEST(Evaluation, ReadingConvertsAndChecksItsRoom) {
  const Tensor x = tensor({-1.5F, 0.F, 300.F});
  EXPECT_THAT(x.to_vector<std::int8_t>(), ElementsAre(-1, 0, 127));
  EXPECT_THAT(x.to_vector<bool>(), ElementsAre(true, false, true));
  EXPECT_THAT([&] { return x.item<float>(); }, throws(ErrorCode::kShapeMismatch, "exactly one element"));
  EXPECT_THAT([] { return floats(Tensor()); }, throws(ErrorCode::kInvalidArgument, "no value"));
  EXPECT_THAT([&] { eval({x, Tensor()}); }, throws(ErrorCode::kInvalidArgument, "no value"));
}

TEST(Evaluation, EmptyTensorsTakeNoWork) {
  const Tensor empty = zeros({2, 0}) + 1;
  EXPECT_EQ(launches([&] { EXPECT_TRUE(eval(empty).done()); }), 0);
  EXPECT_TRUE(empty.to(Device::cpu()).to_vector<int>().empty());
}

TEST(Evaluation, TensorsMoveBetweenDevicesAndAreEvaluatedTogether) {
  const Tensor x = tensor({1.F, 2.F});
  std::vector<Tensor> results;
  for (const Device device : devices()) results.push_back(x.to(device) * 2 + 1);
  if (results.size() > 1) {
    EXPECT_THAT([&] { explain(results); }, throws(ErrorCode::kDeviceMismatch));
  }
  EXPECT_EQ(launches([&] { eval(results).wait(); }), std::ssize(results));
  for (const Tensor& result : results) EXPECT_THAT(floats(result.to(x.device())), ElementsAre(3, 5));
}

TEST(Settings, ABadSettingChangesNothing) {
  const Device device = default_device();
  EXPECT_THAT([] { set_default_device(Device::cuda(99)); }, throws(ErrorCode::kDeviceUnavailable));
  EXPECT_EQ(default_device(), device);
  EXPECT_THAT([] { set_limits({.memory_bytes = 1, .threads = -1}); }, throws(ErrorCode::kInvalidArgument, "threads"));
  EXPECT_EQ(limits().memory_bytes, 0);
}

TEST(Storing, AReshapeOfAStoredTensorSharesItsBuffer) {
  const Tensor x = tensor({1.F, 2.F, 3.F, 4.F});
  Tensor y;
  EXPECT_EQ(growth(&Stats::live_bytes, [&] { y = matrix_transpose(matrix_transpose(reshape(x, {2, 2}))); }), 0);
  EXPECT_TRUE(is_complete(y));
  EXPECT_THAT(floats(y), ElementsAre(1, 2, 3, 4));
  const std::vector<Tensor> both = {x, y};
  EXPECT_EQ(snapshot(both).inputs.size(), 1);
}

TEST(Storing, AHeldValueIsFusedAwayOnceAndStoredWhenItIsUsedAgain) {
  const Tensor held = tensor({1.F, 2.F}) * 2;
  EXPECT_EQ(launches([&] { EXPECT_THAT(floats(held + 1), ElementsAre(3, 5)); }), 1);
  EXPECT_FALSE(is_complete(held));
  EXPECT_THAT(floats(held + 2), ElementsAre(4, 6));
  EXPECT_TRUE(is_complete(held));
  EXPECT_THAT(floats(held), ElementsAre(2, 4));
}

TEST(Storing, AHeldViewStoresItsSourceAndNotItself) {
  const Tensor view = broadcast_to(tensor({1.F, 2.F}) * 2, {3, 2});
  for (int use = 0; use < 2; ++use) EXPECT_THAT(floats(view + 1), ElementsAre(3, 5, 3, 5, 3, 5));
  const Graph graph = snapshot(std::span(&view, 1)).graph;
  ASSERT_EQ(graph.size(), 2);
  EXPECT_EQ(graph[0].op, Op::kInput);
  EXPECT_EQ(graph[1].op, Op::kView);
}

TEST(Storing, ALoopsStateGrowsNoChainAndSettlesOnOnePlan) {
  Tensor state = tensor({0.F, 1.F});
  const auto step = [&] {
    state = state + 1;
    eval(state * 2);
  };
  for (int i = 0; i < 4; ++i) step();
  for (int i = 4; i < 5000; ++i) ASSERT_EQ(growth(&Stats::plans_built, step), 0);
  EXPECT_LE(snapshot(std::span(&state, 1)).graph.size(), 3);
  EXPECT_THAT(floats(state), ElementsAre(5000, 5001));
}

TEST(Storing, OnlyABufferThatNothingElseCanReachIsOverwritten) {
  constexpr std::int64_t kElements = 1024;
  const std::vector<std::function<Tensor(const Tensor&)>> keepers = {
      [](const Tensor& x) { return x; },
      [](const Tensor& x) { return reshape(x, {2, -1}); },
      [](const Tensor& x) { return flip(x); },
      [](const Tensor& x) { return x * 1; },
      [](const Tensor& /*x*/) { return Tensor(); },
  };
  for (const auto& keep : keepers) {
    Tensor x = tensor(std::vector<float>(kElements, 1));
    const Tensor kept = keep(x);
    x = x + 1;
    reset_peak_bytes();
    EXPECT_EQ(growth(&Stats::peak_bytes, [&] { eval(x); }), kept.defined() ? 4 * kElements : 0);
    EXPECT_THAT(floats(x), Each(2));
    if (kept.defined()) {
      EXPECT_THAT(floats(kept), Each(1));
    }
  }
}

TEST(CacheKeys, DTypesInsideAndAtTheEdgeOfAKernelAreToldApart) {
  const auto widen = [](const Tensor& v) { return floats(astype(astype(v, i32), f32)); };
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(widen(tensor<std::int8_t>({3, 4})), ElementsAre(3, 4));
    EXPECT_THAT(widen(tensor<std::int16_t>({300, 400})), ElementsAre(300, 400));
    EXPECT_THAT(floats(astype(astype(tensor({300.F, 400.F}), i16), f32)), ElementsAre(300, 400));
    EXPECT_THAT(floats(astype(astype(tensor({300.F, 400.F}), i8), f32)), ElementsAre(127, 127));
  }
}

TEST(CacheKeys, AliasesOperandOrderOffsetsAndOutputsAreToldApart) {
  const Tensor a = tensor({5.F, 7.F});
  const Tensor b = tensor({1.F, 2.F});
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(floats(a - reshape(reshape(a, {1, 2}), {2})), ElementsAre(0, 0));
    EXPECT_THAT(floats(a - b), ElementsAre(4, 5));
    EXPECT_THAT(floats((a - b) - a), ElementsAre(-1, -2));
    EXPECT_THAT(floats((a - b) - b), ElementsAre(3, 3));
    EXPECT_EQ(slice(a, 0, 0, 1).item<float>(), 5);
    EXPECT_EQ(slice(a, 0, 1, 2).item<float>(), 7);
    const Tensor inner = a - b;
    EXPECT_EQ(launches([&] { eval({inner, inner - b}); }), 1);
    EXPECT_TRUE(is_complete(inner));
  }
}

TEST(CacheKeys, ResultsAreRightWhenTheCachesKeepNothing) {
  const ScopedLimits scope({.disk_cache_bytes = 0, .cached_plans = 0, .cached_kernels = 0});
  const Tensor x = tensor({1.F, 2.F, 3.F, 4.F, 5.F, 6.F, 7.F});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(growth(&Stats::plans_built, [&] { EXPECT_EQ(floats(x * x * x).back(), 343); }), 1);
  }
}

TEST(Recompiles, TenThousandScalarsShareOnePlanAndOneKernel) {
  const ScopedCacheDir folder;
  const Tensor x = tensor({1, 2, 3});
  const Stats before = stats();
  for (int k = 0; k < 10'000; ++k) ASSERT_EQ((x * 2 + k).to_vector<int>().back(), 6 + k);
  EXPECT_EQ(stats().kernels_compiled - before.kernels_compiled, 1);
  EXPECT_EQ(stats().plans_built - before.plans_built, 1);
}

TEST(Recompiles, FiveThousandSizesShareAHandfulOfKernels) {
  const ScopedLimits no_disk({.disk_cache_bytes = 0});
  const std::int64_t before = stats().kernels_compiled;
  for (int n = 1; n <= 5000; ++n) ASSERT_EQ(sum(ones({n, 8}) * 2).item<float>(), 16 * n);
  EXPECT_LE(stats().kernels_compiled - before, 10);
}

TEST(IndexErrors, TheReadAndTheEventNameTheOpAndItsLine) {
  const Tensor x = tensor({1.F, 2.F, 3.F});
  for (const std::int64_t index : {std::int64_t{3}, std::int64_t{-4}, std::int64_t{1} << 40}) {
    const int line = __LINE__ + 1;
    const Tensor bad = take(x, indices({0, index}));
    const auto names_the_op = throws(ErrorCode::kIndexOutOfRange, "take: an index is out of range for axis 0");
    const auto names_the_line = throws(ErrorCode::kIndexOutOfRange, "evaluation_test.cc:" + std::to_string(line));
    const Event event = eval(bad);
    EXPECT_THAT([&] { event.wait(); }, names_the_op);
    EXPECT_TRUE(event.done());
    EXPECT_THAT([&] { floats(bad); }, names_the_line);
    EXPECT_THAT(floats(take(x, indices({0, -1}))), ElementsAre(1, 3));
  }
  // The plan is the same, and the line is this run's.
  EXPECT_THAT([&] { floats(take(x, indices({0, 3}))); }, throws(ErrorCode::kIndexOutOfRange, std::to_string(__LINE__)));
}

TEST(IndexErrors, TheyReachDependentResultsAndNoOthers) {
  const Tensor x = tensor({1.F, 2.F});
  const Tensor outside = indices({0, 2});
  const Tensor bad = take(x, outside) + 1;
  const Tensor twin = take(x, outside) + 2;
  const Tensor good = take(x, indices({1, 0})) + 1;
  eval({bad, twin, good});
  Tensor later = bad;
  Tensor unrelated = good;
  for (int i = 0; i < 200; ++i) {
    later = later + 1;
    unrelated = unrelated + 1;
    eval({later, unrelated});
  }
  synchronize();
  for (const Tensor& spoilt : {later, bad, twin, reshape(bad, {2, 1}), bad + 1}) {
    EXPECT_THAT([&] { floats(spoilt); }, throws(ErrorCode::kIndexOutOfRange));
  }
  EXPECT_THAT(floats(unrelated), ElementsAre(203, 202));
  EXPECT_NO_THROW(eval(good).wait());
}

}  // namespace
}  // namespace sinter::test
