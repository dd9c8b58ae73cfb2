// `fusion_barrier`: its value is stored, and no kernel works on both sides of it.
#include <algorithm>

#include "gmock/gmock.h"
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

/// Whether the plan has `count` barriers, each stored by the one segment that computes it and read from memory by all
/// its users.
testing::AssertionResult respects_barriers(const std::vector<Tensor>& outputs, std::ptrdiff_t count) {
  const Explanation plan = explain(outputs);
  const auto is_barrier = [&](NodeId id) { return plan.graph[id].op == Op::kBarrier; };
  std::ptrdiff_t computed = 0;
  std::ptrdiff_t stored = 0;
  for (const ExplainedSegment& segment : plan.segments) {
    computed += std::ranges::count_if(segment.nodes, is_barrier);
    stored += std::ranges::count_if(segment.outputs, is_barrier);
    for (const NodeId id : segment.nodes) {
      for (const NodeId operand : plan.graph[id].operands) {
        if (!is_barrier(operand) || std::ranges::count(segment.inputs, operand) == 1) continue;
        return testing::AssertionFailure() << '%' << operand << " is crossed in\n" << plan;
      }
    }
    for (const RefusedBid& refusal : segment.refusals) {
      if (refusal.reason.starts_with("its offer")) return testing::AssertionFailure() << "a bad offer in\n" << plan;
    }
  }
  if (computed == count && stored == count) return testing::AssertionSuccess();
  return testing::AssertionFailure() << computed << " are computed and " << stored << " stored in\n" << plan;
}

testing::AssertionResult splits_as(const Tensor& output, const std::vector<std::string>& providers) {
  testing::AssertionResult respected = respects_barriers({output}, 1);
  return respected ? runs_as({output}, providers) : respected;
}

TEST(Barrier, EndsTheKernelOfItsProducerAndStartsAnother) {
  const Tensor x = data({6, 8});
  EXPECT_TRUE(splits_as(fusion_barrier(x * 2 + 1) * x, {"elementwise", "elementwise"}));
  EXPECT_TRUE(splits_as(sum(fusion_barrier(x * 2), 1), {"elementwise", "reduce"}));
  EXPECT_TRUE(splits_as(x - fusion_barrier(max(x, 1, true)), {"reduce", "elementwise"}));
  EXPECT_TRUE(splits_as(relu(fusion_barrier(matmul(x, data({8, 4})) + 1)), {"matmul", "elementwise"}));
  EXPECT_TRUE(splits_as(-fusion_barrier(cumsum(x, 1)), {"reduce", "elementwise"}));
}

TEST(Barrier, StoresEvenAViewOrAFill) {
  const Tensor x = data({6, 8});
  EXPECT_TRUE(splits_as(matmul(fusion_barrier(matrix_transpose(x)), x), {"elementwise", "matmul"}));
  EXPECT_TRUE(splits_as(x + flip(fusion_barrier(ones({6, 8})), 0), {"elementwise", "elementwise"}));
}

TEST(Barrier, IsNotRecomputedHoweverCheap) {
  const Tensor value = fusion_barrier(data({16, 24}) * 2);
  EXPECT_TRUE(respects_barriers({sum(value, 0), max(value, 1), -value}, 1));
}

TEST(Barrier, NothingIsSimplifiedOrMergedAcrossIt) {
  const Tensor x = data({6, 8}, i32);
  EXPECT_TRUE(splits_as(-fusion_barrier(-x), {"elementwise", "elementwise"}));
  EXPECT_TRUE(splits_as(flip(fusion_barrier(flip(x, 0)), 0), {"elementwise", "elementwise"}));
  EXPECT_TRUE(splits_as(fusion_barrier(~x) * ~x, {"elementwise", "elementwise"}));
}

TEST(Barrier, CopiesNothingThatIsInMemoryAnyway) {
  const Tensor x = data({6, 8});
  EXPECT_TRUE(runs_as({fusion_barrier(x)}, {}));
  EXPECT_TRUE(runs_as({fusion_barrier(x * 3)}, {"elementwise"}));
  EXPECT_TRUE(respects_barriers({fusion_barrier(fusion_barrier(-x)) + fusion_barrier(-x)}, 1));
  EXPECT_EQ(fusion_barrier(zeros({0, 3})).shape(), Shape({0, 3}));
}

TEST(Barrier, RoundsItsValueForEveryReader) {
  const Tensor big = test::tensor_of({256, 512}, bf16);
  const Tensor one = test::tensor_of({1, 1}, bf16);
  const Tensor lost = fusion_barrier(big + one) - big;
  EXPECT_THAT(lost.to_vector<float>(), Each(0));
  const Tensor difference = fusion_barrier(big + one) - (big + one);
  EXPECT_THAT(difference.to_vector<float>(), Each(0));
}

TEST(Barrier, HoldsThroughAChangeOfLayoutAndIsNeverKeptAcross) {
  const Tensor x = data({2, 8, 6, 6});
  const Tensor weight = data({8, 8, 3, 3});
  const Tensor hidden = fusion_barrier(conv2d(x, fusion_barrier(weight * weight), {}, {.padding = 1}));
  const std::vector<Tensor> outputs = {conv2d(relu(hidden), weight, {}, {.padding = 1})};
  EXPECT_THAT(explain(outputs).text(), HasSubstr("reorders"));
  EXPECT_TRUE(respects_barriers(outputs, 2));
  EXPECT_TRUE(test::Reference(outputs).matches(outputs));
}

TEST(Barrier, IsPartOfThePlansKey) {
  const Tensor x = data({13});
  const auto launches = [](const Tensor& y) {
    const std::int64_t before = stats().kernels_launched;
    eval(y);
    return stats().kernels_launched - before;
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(launches(abs(x * 2) + 1), 1);
    EXPECT_EQ(launches(fusion_barrier(x * 2) + 1), 2);
    EXPECT_EQ(launches(x * 2 + 1), 1);
  }
}

TEST(Barrier, HoldsInACompiledFunction) {
  const auto function = compile([](const Tensor& x) { return fusion_barrier(fusion_barrier(x) * 2) + 1; });
  const Tensor x = test::tensor_of({1, 2, 3}, f32);
  const std::int64_t before = stats().kernels_launched;
  EXPECT_THAT(function(x).to_vector<float>(), testing::ElementsAre(3, 5, 7));
  EXPECT_EQ(stats().kernels_launched - before, 2);
}

TEST(Barrier, ExplainAndErrorsNameIt) {
  const std::string line = "barrier_test.cc:" + std::to_string(__LINE__ + 1);
  const Tensor value = fusion_barrier(exp(data({4})));
  EXPECT_THAT(explain(value + 1).text(), HasSubstr(line + ": exp, fusion_barrier\n"));
  EXPECT_THAT([] { fusion_barrier({}); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("fusion_barrier"), HasSubstr("undefined"))));
}

}  // namespace
}  // namespace sinter
