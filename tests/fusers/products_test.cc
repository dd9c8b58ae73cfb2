// What shares a matmul's kernel: the matmuls that have its left operand, and cheap ops before it.
#include <algorithm>
#include <functional>

#include "gmock/gmock.h"
#include "passes/planner.h"
#include "tests/fusers/fusion_check.h"
#include "tests/ir/graph_builder.h"

namespace sinter {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

Tensor gated(const Tensor& x, std::int64_t width) {
  const Shape weight = {width, x.shape().back()};
  return silu(linear(x, data(weight, x.dtype()))) * linear(x, data(weight, x.dtype()));
}

Tensor heads(const Tensor& x, std::int64_t count, std::int64_t size) {
  const Tensor all = linear(x, data({count * size, x.shape()[2]}, x.dtype()), data({count * size}, x.dtype()));
  return permute_dims(reshape(all, {x.shape()[0], x.shape()[1], count, size}), {0, 2, 1, 3});
}

Tensor dequantized(std::int64_t rows, std::int64_t columns, DType dtype) {
  return astype(data({rows, columns}, i8), dtype) * data({rows, 1}, dtype);
}

const DeviceProperties kHopper{.name = "an imagined H100",
                               .target = {.kind = DeviceKind::kCuda, .architecture = "sm_90", .subgroup_size = 32},
                               .compute_units = 132,
                               .max_workgroup_size = 1024,
                               .max_shared_bytes = 227 << 10,
                               .bytes_per_second = 3e12,
                               .flops_per_second = 6e13,
                               .matrix_flops_per_second = 8e14,
                               .launch_seconds = 2.5e-6};

/// The number of matmuls in each step of a plan for shapes that are too large to run.
std::vector<int> matmuls_by_step(const Graph& graph) {
  const Explanation explanation = Planner(ProviderRegistry::global(), kHopper).explain(graph, {});
  std::vector<int> counts;
  for (const ExplainedSegment& segment : explanation.segments) {
    const auto is_matmul = [&](NodeId id) { return explanation.graph[id].op == Op::kMatmul; };
    counts.push_back(static_cast<int>(std::ranges::count_if(segment.nodes, is_matmul)));
  }
  return counts;
}

// The gradients of a classifier. They are two products that read the gradient of its logits.
std::vector<Tensor> classifier_gradients(std::int64_t classes) {
  constexpr std::int64_t kRows = 768;
  constexpr std::int64_t kWidth = 512;
  const Tensor targets = test::random_tensor({kRows}, i32, 1, 0, static_cast<double>(classes));
  const auto loss = [&](const std::vector<Tensor>& x) {
    return cross_entropy(astype(linear(x[0], x[1]), f32), targets);
  };
  return grad(loss)(std::vector{test::random_tensor({kRows, kWidth}, bf16, 2, -0.25, 0.25),
                                test::random_tensor({classes, kWidth}, bf16, 3, -0.25, 0.25)});
}

TEST(PaddedRows, SpareTheProductsOfOddLogitsTheirCopies) {
  const auto plan_of = [](std::int64_t classes) {
    return Planner(ProviderRegistry::global(), kHopper).plan(snapshot(classifier_gradients(classes)).graph);
  };
  const Plan odd = plan_of(4099);
  const Plan aligned = plan_of(4160);
  ASSERT_EQ(odd.steps.size(), aligned.steps.size());
  for (std::size_t i = 0; i < odd.steps.size(); ++i) {
    EXPECT_EQ(odd.steps[i].operation->kernels().size(), aligned.steps[i].operation->kernels().size()) << i;
  }
  EXPECT_EQ(odd.arena_bytes, aligned.arena_bytes);
}

TEST(PaddedRows, HoldTheSameValues) {
  if (properties(default_device()).target.architecture != "sm_90") GTEST_SKIP() << "only Hopper has them";
  const std::vector<Tensor> gradients = classifier_gradients(1027);
  EXPECT_THAT(explain(gradients).text(), testing::Not(testing::HasSubstr("; then pipelined")));
  EXPECT_TRUE(test::matches_interpreter(gradients));
}

TEST(Siblings, AGateAndItsUpProjectionAreOneKernelWithOneStore) {
  for (const DType dtype : {f32, bf16}) {
    const Tensor y = gated(data({2, 35, 72}, dtype), 136);
    EXPECT_EQ(explain(y).segments.front().outputs.size(), 1);
    EXPECT_TRUE(runs_as({y}, {"matmul"}));
  }
  EXPECT_TRUE(runs_as({gated(data({53, 401}, f16), 37)}, {"matmul"}));
}

TEST(Siblings, QueriesKeysAndValuesAreOneKernelThatStoresThemByHeads) {
  for (const DType dtype : {f32, f16}) {
    const Tensor x = data({2, 37, 40}, dtype);
    EXPECT_TRUE(runs_as({heads(x, 3, 24), heads(x, 3, 24), heads(x, 3, 24)}, {"matmul"}));
  }
}

TEST(Siblings, WithGroupedQueriesOnlyKeysAndValuesFuse) {
  const Tensor x = data({1, 9, 16});
  EXPECT_TRUE(runs_as({heads(x, 4, 8), heads(x, 2, 8), heads(x, 2, 8)}, {"matmul", "matmul"}));
}

TEST(Siblings, MayBeBatchedReadAlongTheirColumnsAndStoredTransposed) {
  for (const DType dtype : {bf16, i32}) {
    const Tensor x = data({2, 67, 19}, dtype);
    const auto product = [&] { return matrix_transpose(matmul(x, data({2, 19, 72}, dtype))); };
    EXPECT_TRUE(runs_as({product(), product(), product()}, {"matmul"}));
  }
}

TEST(Siblings, FillTheLargestTiles) {
  // Integers, of which the interpreter need not bound the errors, and tiles enough for any device to take large ones.
  const std::int64_t batch = std::min(properties(default_device()).compute_units, 132);
  const Tensor x = data({batch, 130, 3}, i32);
  const auto product = [&] { return matmul(x, data({batch, 3, 70}, i32)); };
  EXPECT_TRUE(runs_as({product() - product()}, {"matmul"}));
}

TEST(Siblings, OfAFewRowsAreOneKernel) {
  for (const std::int64_t rows : {1, 3}) {
    EXPECT_TRUE(runs_as({gated(data({rows, 77}), 131)}, {"matmul"}));
    const Tensor x = data({rows, 45});
    const auto product = [&] { return matmul(x, data({45, 70})); };
    EXPECT_TRUE(runs_as({product(), product() - product()}, {"matmul"}));
  }
}

TEST(Siblings, OfAFewColumnsFuseOnlyOnAGpu) {
  const Tensor x = data({50, 33});
  const std::vector<std::string> plan(default_device() == Device::cpu() ? 2 : 1, "matmul");
  EXPECT_TRUE(runs_as({matmul(x, data({33})) - matmul(x, data({33}))}, plan));
}

TEST(Siblings, ShareTheNormOfADecodeStepOnAGpu) {
  if (default_device() == Device::cpu()) GTEST_SKIP() << "the CPU stores the norm";
  for (const DType dtype : {f32, bf16}) {
    EXPECT_TRUE(runs_as({gated(rms_norm(data({1, 1, 264}, dtype), data({264}, dtype)), 75)}, {"matmul"}));
  }
}

TEST(Siblings, AreSplitAlongAGreatDepthTogether) {
  const Tensor x = data({5, 8200}, f16) * 0.1;
  eval(x);
  const Tensor y = linear(x, data({6, 8200}, f16)) - 2 * linear(x, data({6, 8200}, f16));
  ASSERT_EQ(explain(y).segments.size(), 1);
  EXPECT_TRUE(runs_with(properties(default_device()).compute_units > 1 ? "; then " : "matmul", {y}));
}

TEST(Siblings, StayApartIfOneWaitsForTheOther) {
  const Tensor x = data({9, 9});
  EXPECT_TRUE(runs_as({matmul(x, matmul(x, data({9, 9})))}, {"matmul", "matmul"}));
  const Tensor weights = softmax(matmul(x, data({9, 9})), 0);
  EXPECT_TRUE(runs_as({matmul(x, weights)}, {"matmul", "reduce_broadcasted", "matmul"}));
}

TEST(Siblings, StayApartIfTheirRightOperandsAreReadDifferently) {
  const Tensor x = data({9, 16});
  EXPECT_TRUE(runs_as({matmul(x, data({16, 8})) + linear(x, data({8, 16}))}, {"matmul", "matmul"}));
  const Tensor wide = data({16, 32});
  const auto from = [&](std::int64_t start) { return matmul(x, slice(wide, 1, start, start + 8)); };
  EXPECT_TRUE(runs_as({from(0) + from(9)}, {"matmul", "matmul"}));
  EXPECT_TRUE(runs_as({from(0) + from(16)}, {"matmul"}));
}

TEST(Siblings, WithLargeResultsFuseOnlyIfThoseMeet) {
  const auto plan = [](bool meet) {
    GraphBuilder g;
    const NodeId x = g.input({4096, 256});
    const NodeId first = g.matmul(x, g.input({256, 32768}));
    const NodeId second = g.matmul(x, g.input({256, 32768}));
    if (meet) return matmuls_by_step(g.finish({g.multiply(g.exp(first), second)}));
    return matmuls_by_step(g.finish({g.reduce(Op::kMax, first, 1), g.reduce(Op::kMax, second, 0)}));
  };
  EXPECT_THAT(plan(true), ElementsAre(2));
  EXPECT_THAT(plan(false), UnorderedElementsAre(1, 1, 0, 0));
}

TEST(Siblings, ThatAreFarApartStaySo) {
  GraphBuilder g;
  const NodeId x = g.input({64, 64});
  NodeId last = g.matmul(x, g.input({64, 64}));
  for (int layer = 0; layer < 150; ++layer) last = g.matmul(last, g.input({64, 64}));
  EXPECT_THAT(matmuls_by_step(g.finish({last, g.matmul(x, g.input({64, 64}))})), Each(1));
}

TEST(Siblings, ByTheThousandGoThreeToAKernel) {
  GraphBuilder g;
  const NodeId x = g.input({64, 64});
  NodeId total = g.input({64, 64});
  for (int i = 0; i < 999; ++i) total = g.add(total, g.matmul(x, g.input({64, 64})));
  const std::vector<int> steps = matmuls_by_step(g.finish({total}));
  EXPECT_EQ(std::ranges::max(steps), 3);
  EXPECT_LT(steps.size(), 450);
}

TEST(CheapPrologue, CastsScalesBiasesAndRelusJoinEitherOperand) {
  for (const DType dtype : {f32, bf16}) {
    EXPECT_TRUE(
        runs_as({matmul(relu(data({37, 45}, dtype) + data({45}, dtype)), data({45, 70}, dtype) * 0.3)}, {"matmul"}));
    EXPECT_TRUE(runs_as({linear(astype(data({2, 35, 72}, f16), dtype), dequantized(40, 72, dtype))}, {"matmul"}));
  }
}

TEST(CheapPrologue, IsNotAppliedToPadding) {
  EXPECT_TRUE(runs_as({matmul(1 / data({9, 13}), 1 / matrix_transpose(data({7, 13})))}, {"matmul"}));
  EXPECT_TRUE(runs_as({matmul(pad(data({9, 13}, f16) + 2, 1, 1, 2), data({16, 7}, f16))}, {"matmul"}));
}

TEST(CheapPrologue, IsRoundedAsIfItWereStored) {
  // 257 is halfway between two bf16 values, and rounds to 256.
  const Tensor x = full({8, 16}, 256, bf16);
  const Tensor signs = concat({ones({8, 8}, bf16), -ones({8, 8}, bf16)}, 0);
  const Tensor bias = concat({ones({8}, bf16), zeros({8}, bf16)}, 0);
  eval({x, signs, bias});
  const Tensor y = matmul(x + bias, signs);
  ASSERT_EQ(explain(y).segments.size(), 1);
  EXPECT_THAT(astype(y, f32).to_vector<float>(), Each(0));
}

TEST(CheapPrologue, DequantizesTheWeightsOfSiblingsInADecodeStep) {
  const Tensor x = data({1, 96}, bf16);
  EXPECT_TRUE(runs_as({linear(x, dequantized(75, 96, bf16)) * linear(x, dequantized(75, 96, bf16))}, {"matmul"}));
  const Tensor groups = astype(data({75, 3, 32}, u8), bf16) * data({75, 3, 1}, bf16);
  const Tensor y = linear(rms_norm(x, data({96}, bf16)), reshape(groups, {75, 96}));
  std::vector<std::string> plan = {"matmul"};
  if (default_device() == Device::cpu()) plan.insert(plan.begin(), "reduce_broadcasted");
  EXPECT_TRUE(runs_as({y}, plan));
}

TEST(CheapPrologue, IsStoredIfItIsCostlyNeededElsewhereOrReadsTwoMatrices) {
  const Tensor w = data({16, 8});
  EXPECT_TRUE(runs_as({matmul(gelu(data({9, 16})), w)}, {"elementwise", "matmul"}));
  EXPECT_TRUE(runs_as({matmul(data({9, 16}) + data({9, 16}), w)}, {"elementwise", "matmul"}));
  const Tensor shared = relu(data({9, 16}));
  EXPECT_TRUE(runs_as({shared, matmul(shared, w)}, {"elementwise", "matmul"}));
}

TEST(CheapPrologue, IsLeftToTheEpilogueOfAnEarlierMatmul) {
  const Tensor y = matmul(relu(matmul(data({9, 16}), data({16, 16}))), data({16, 8}));
  const Explanation explanation = explain(y);
  ASSERT_EQ(explanation.segments.size(), 2);
  EXPECT_EQ(explanation.segments.back().nodes.size(), 1);
}

TEST(CheapPrologue, OnTensorCoresJoinsOnlyASmallOrNarrowProduct) {
  const auto steps = [](std::int64_t rows, std::int64_t depth, std::int64_t columns, DType dtype) {
    GraphBuilder g;
    const NodeId left = g.abs(g.input({rows, depth}, dtype));
    return matmuls_by_step(g.finish({g.matmul(left, g.input({depth, columns}, dtype))})).size();
  };
  EXPECT_EQ(steps(128, 128, 128, bf16), 1);
  EXPECT_EQ(steps(1 << 20, 256, 128, bf16), 1);
  EXPECT_EQ(steps(4096, 4096, 4096, bf16), 2);
  EXPECT_EQ(steps(128, 4096, 128, bf16), 2);
  EXPECT_EQ(steps(4096, 4096, 4096, f32), 1);
  EXPECT_EQ(steps(4096, 4096, 1 << 17, f32), 2);
}

}  // namespace
}  // namespace sinter
