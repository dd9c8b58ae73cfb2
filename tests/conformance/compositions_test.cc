// The small ops that are compositions of primitives: their values against PyTorch's, and how they fuse.
#include <cmath>
#include <limits>

#include "gmock/gmock.h"
#include "tests/conformance/pytorch_cases.h"
#include "tests/fusers/fusion_check.h"

namespace sinter::test {
namespace {

constexpr RopePairs kInterleaved = RopePairs::kInterleaved;
constexpr std::int64_t kGreatest = std::numeric_limits<std::int64_t>::max();

PyTorchCase by_equation(std::string_view equation) {
  return {equation, [equation](In x) { return einsum(equation, x); }};
}

std::vector<Tensor> reversed(const std::vector<Tensor>& tensors) { return {tensors.rbegin(), tensors.rend()}; }

// The results of the matmuls that `x` records, in order.
std::vector<Shape> matmuls_of(const Tensor& x) {
  const GraphSnapshot taken = snapshot(std::span(&x, 1));
  std::vector<Shape> shapes;
  for (const Node& node : taken.graph.nodes) {
    if (node.op == Op::kMatmul) shapes.push_back(node.shape);
  }
  return shapes;
}

TEST(Compositions, MatchPyTorch) {
  // clang-format off
  expect_same_as_pytorch("compositions", {
      {"index_select", [](In x) { return index_select(x[0], -2, x[1]); }},
      {"index_select of one", [](In x) { return index_select(x[0], 1, x[1]); }},
      {"index_select of none", [](In x) { return index_select(x[0], 0, x[1]); }},
      {"embedding", [](In x) { return embedding(x[0], x[1]); }},
      {"embedding of none", [](In x) { return embedding(x[0], x[1]); }},
      {"split by size", [](In x) { return split(x[0], 3, -1); }},
      {"split by sizes", [](In x) { return split(x[0], {2, 0, 3}, 1); }},
      {"split of empty", [](In x) { return split(x[0], 2); }},
      {"chunk into fewer", [](In x) { return chunk(x[0], 4, -1); }},
      {"chunk of empty", [](In x) { return chunk(x[0], 2, 1); }},
      {"unstack", [](In x) { return unstack(x[0], -2); }},
      {"stack", [](In x) { return stack({x[0], x[1], x[0]}, -2); }},
      {"stack of scalars", [](In x) { return stack(reversed(unstack(x[0]))); }},
      {"stack of empty", [](In x) { return stack({x[0], x[0]}, -1); }},
      {"tile", [](In x) { return Out{tile(x[0], {2}), tile(x[0], {2, 1, 3}), tile(x[0], {0, 2})}; }},
      {"repeat", [](In x) { return Out{repeat(x[0], 3, -2), repeat(x[0], 2)}; }},
      {"repeat no times", [](In x) { return repeat(x[0], 0, 1); }},
      {"roll", [](In x) { return Out{roll(x[0], -9, -1), roll(x[0], 4), roll(x[0], 3, 0)}; }},
      {"roll of axes", [](In x) { return Out{roll(x[0], {1, -2, 7, 1}, {0, -1, 1, 2}), roll(x[0], 1, {0, 1})}; }},
      {"roll of empty", [](In x) { return roll(x[0], {1, 2}, Axes::all()); }},
      {"tril", [](In x) { return Out{tril(x[0]), tril(x[0], -2), tril(x[0], kGreatest)}; }},
      {"triu", [](In x) { return Out{triu(x[0]), triu(x[0], 1), triu(x[0], -3)}; }},
      {"triangles of special values", [](In x) { return Out{tril(x[0]), triu(x[0], 1), triu(astype(x[0], boolean))}; }},
      {"tril of empty", [](In x) { return tril(x[0]); }},
      {"as_strided", [](In x) { return Out{as_strided(x[0], {5, 3, 2}, {2, 1, 0}, 4), as_strided(x[0], {}, {}, 14)}; }},
      {"as_strided of nothing", [](In x) { return as_strided(x[0], {0, 3}, {kGreatest, kGreatest}); }},
      {"copy to a view", [](In x) { return as_strided_scatter(x[0], x[1], {2, 3, 2}, {1, 11, 4}, 5); }},
      {"copy to a diagonal", [](In x) { return as_strided_scatter(x[0], x[1], {3}, {4}); }},
      {"copy to a flip", [](In x) { return as_strided_scatter(x[0], x[1], {2, 3}, {5, -2}, 4); }},
      {"fill of a view", [](In x) { return as_strided_scatter(x[0], 7, {3, 2}, {6, 2}, 1); }},
      {"elu", [](In x) { return Out{elu(x[0]), elu(x[0], -0.3)}; }},
      {"elu in f16", [](In x) { return elu(x[0], 1.7); }},
      {"pow of floats", [](In x) { return Out{pow(x[0], x[1]), pow(x[0], 2.5), pow(2.5, x[1])}; }},
      {"pow of integers", [](In x) {
         return Out{pow(x[0], x[1]), pow(x[0], 3), pow(2, x[1]), pow(x[0], 0.5), pow(1.5, x[1])}; }},
      {"pow of special values", [](In x) {
         return Out{pow(x[0], 0), pow(x[0], -2), pow(x[0], x[0]), pow(0, x[0]), pow(1, x[0]), pow(-2, x[0])}; }},
      {"elementwise of empty", [](In x) { return Out{elu(x[0]), pow(x[0], 2.5), pow(2, x[0]), dropout(x[0])}; }},
      {"dropout of all and none", [](In x) { return Out{dropout(x[0], 1), dropout(x[0], 0), dropout(x[0], 0.5, false)}; }},
      {"rope", [](In x) { return Out{rope(x[0], x[1], x[2]), rope(x[0], x[1], x[2], kInterleaved)}; }},
      {"rope in bf16", [](In x) { return rope(x[0], x[1], x[2]); }},
      {"rope of empty", [](In x) { return rope(x[0], x[1], x[2]); }},
      {"rope at positions", [](In x) { return rope(x[0], x[1], {.base = 500, .offset = 2, .pairs = kInterleaved}); }},
      {"rope from an offset", [](In x) { return rope(x[0], {.offset = 7}); }},
      {"rope in f64", [](In x) { return rope(x[0], {.offset = 50000}); }},
      by_equation("ij,jk->ki"),
      by_equation("bqhd, bkhd -> bhqk"),
      by_equation("abc,cbd"),
      by_equation("ba"),
      by_equation("aZ,b"),
      by_equation("ii"),
      by_equation("iji->ji"),
      by_equation("iij,jkk->ik"),
      by_equation("bi,bi->b"),
      by_equation("ij,k->i"),
      by_equation("ij,j,->i"),
      by_equation("...ij,...jk"),
      by_equation("i...j,j->...i"),
      by_equation("...i->i"),
      by_equation("bij,bjk->bik"),
      by_equation("bi,oij,bj->bo"),
      by_equation("ab,cd,bc,de->ae"),
      by_equation("i,i,ij->j"),
      by_equation("ik,kj->ij"),
      by_equation("ik,kj"),
      by_equation("ik,jk->ij"),
      {"einsum of integers", [](In x) { return einsum("ij,kj", x); }},
  });
  // clang-format on
}

TEST(Compositions, RopeIsOneKernelWithItsNeighbours) {
  const Tensor x = data({2, 5, 3, 16}, bf16);
  for (const RopePairs pairs : {RopePairs::kHalves, kInterleaved}) {
    EXPECT_TRUE(runs_as({rope(x * 2, data({5, 1, 8}), data({5, 1, 8}), pairs) + 1}, {"elementwise"}));
  }
  EXPECT_TRUE(runs_as({rope(x, {.offset = 3})}, {"elementwise"}));
}

TEST(Compositions, RopeNeedsNoNewPlanOrKernelForANewOffset) {
  const Tensor x = data({3, 1, 16});
  const Values first = values_of(rope(x, {.offset = 1}));
  const Stats before = stats();
  for (const std::int64_t offset : {0, 2, 8, 1001}) EXPECT_NE(values_of(rope(x, {.offset = offset})), first);
  EXPECT_EQ(stats().plans_built + stats().plans_restored, before.plans_built + before.plans_restored);
  EXPECT_EQ(stats().kernels_compiled, before.kernels_compiled);
}

TEST(Compositions, DropoutIsOneKernelWithItsNeighbours) {
  const Tensor x = data({7, 40}, bf16);
  EXPECT_TRUE(runs_as({dropout(relu(x + data({40}, bf16)), 0.1) + x}, {"elementwise"}));
  EXPECT_TRUE(runs_as({dropout(softmax(x), 0.1)}, {"reduce_broadcasted"}));
}

TEST(Compositions, DrawsAreMadeInTheKernelThatUsesThem) {
  const Tensor x = data({7, 41});
  EXPECT_TRUE(runs_as({x * random::uniform({7, 41}, -1, 1) + random::normal({7, 41})}, {"elementwise"}));
  EXPECT_TRUE(runs_as({sum(x * random::normal({7, 41}), -1)}, {"reduce"}));
}

TEST(Compositions, EluAndPowAreOneKernelWithTheirNeighbours) {
  const Tensor x = data({7, 41});
  EXPECT_TRUE(runs_as({pow(elu(x * 2) + 2, x) - pow(abs(x), 1.7) * pow(2, x)}, {"elementwise"}));
  EXPECT_TRUE(runs_as({elu(matmul(x, data({41, 9})), 0.5)}, {"matmul"}));
}

TEST(Compositions, ACopyOrAFillOfAViewIsOneKernel) {
  EXPECT_TRUE(runs_as({as_strided(data({7, 9}, f16), {5, 3, 2}, {-9, 2, 0}, 40)}, {"elementwise"}));
  EXPECT_TRUE(runs_as({as_strided_scatter(data({7, 9}, i8), -3, {3, 4}, {1, 18}, 2)}, {"elementwise"}));
}

TEST(Compositions, ATriangleOfAProductIsOneKernel) {
  EXPECT_TRUE(runs_as({tril(data({2, 9, 7}) * data({7}), 1)}, {"elementwise"}));
  EXPECT_TRUE(runs_as({tril(matmul(data({2, 20, 24}), data({2, 24, 20})))}, {"matmul"}));
}

TEST(Compositions, RearrangementsRunInTheKernelThatUsesThem) {
  const std::vector<Tensor> halves = chunk(data({6, 8}), 2, -1);
  const Tensor pieces = stack({roll(halves[0], {1, 3}, {0, 1}), tile(data({3, 2}), {2, 2})}) * halves[1];
  EXPECT_TRUE(runs_as({pieces + embedding(tensor({2, 0, 2, 1, 1, 0}), data({3, 4}))}, {"elementwise"}));
  EXPECT_TRUE(runs_as({as_strided_scatter(data({6, 8}), -data({3, 4}), {3, 4}, {16, -2}, 7) * 2}, {"elementwise"}));
}

TEST(Compositions, AnEinsumOfTwoIsOneMatmulKernel) {
  EXPECT_TRUE(runs_as({einsum("bqhd,bkhd->bhqk", {data({2, 9, 3, 24}), data({2, 20, 3, 24})}) * 0.5}, {"matmul"}));
  EXPECT_TRUE(runs_as({einsum("ij,jk->ki", {data({9, 24}), data({24, 20})})}, {"matmul"}));
}

TEST(Compositions, EinsumMultipliesTheCheapestPairFirst) {
  const Tensor square = ones({50, 50});
  const Tensor tall = ones({50, 2});
  const Shape thin = {1, 50, 2};
  EXPECT_THAT(matmuls_of(einsum("ab,bc,cd", {square, square, tall})), testing::ElementsAre(thin, thin));
  EXPECT_THAT(matmuls_of(einsum("ab,cb,cd", {tall, tall, tall})), testing::ElementsAre(Shape{1, 2, 2}, thin));
}

TEST(Compositions, DropoutZeroesWhereAUniformDrawIsBelowPAndScalesTheRest) {
  constexpr int kCount = 10000;
  constexpr double kP = 0.2;
  const Values draws = values_of(random::uniform({kCount}, random::key(4)));
  const Values found = values_of(dropout(full({kCount}, 3.0), kP, random::key(4)));
  Values expected;
  for (const long double draw : draws) expected.push_back(draw < kP ? 0 : 3.75);
  EXPECT_TRUE(same_values(found, expected));
  EXPECT_NEAR(std::ranges::count(found, 0), kCount * kP, 4 * std::sqrt(kCount * kP * (1 - kP)));
}

TEST(Compositions, TheGeneratorResumesFromASavedState) {
  const Tensor x = ones({100});
  random::seed(77);
  const Values first = values_of(dropout(x));
  dropout(x, 0.5, /*training=*/false);
  dropout(x, 0.5, random::key(1));
  const random::State saved = random::state();
  EXPECT_EQ(saved, (random::State{.seed = 77, .counter = 1}));
  const Values second = values_of(dropout(x));
  EXPECT_NE(second, first);

  random::seed(5);
  EXPECT_EQ(random::initial_seed(), 5U);
  random::set_state(saved);
  EXPECT_EQ(random::initial_seed(), 77U);
  EXPECT_EQ(values_of(dropout(x)), second);
}

TEST(Compositions, AnIndexOutOfRangeIsReportedUnderTheOpsName) {
  const auto is_from = [](const char* op) { return testing::ThrowsMessage<Error>(testing::StartsWith(op)); };
  EXPECT_THAT([] { values_of(embedding(tensor({0, 3}), data({3, 2}))); }, is_from("embedding:"));
  EXPECT_THAT([] { values_of(index_select(data({3, 2}), 0, tensor({-4, 1}))); }, is_from("index_select:"));
}

}  // namespace
}  // namespace sinter::test
