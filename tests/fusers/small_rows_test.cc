// Functions of a few numbers at many points, which the provider `small_rows` writes out for one thread.
#include <random>

#include "gmock/gmock.h"
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

constexpr std::int64_t kRows = 301;

Tensor columns(const Tensor& x, std::int64_t first, std::int64_t end) { return slice(x, -1, first, end); }

bool is_written_out(const std::vector<Tensor>& outputs) {
  return std::ranges::count(explain(outputs).segments, "small_rows", &ExplainedSegment::provider) > 0;
}

TEST(SmallRows, ShufflesAndReductionsOfSeveralWidthsAreOneKernel) {
  for (const DType dtype : {bf16, f32, i32}) {
    std::vector<Tensor> outputs;
    {
      const Tensor x = data({3, 129, 7}, dtype);
      const Tensor y = x * data({7}, dtype);
      const Tensor pairs = columns(y, 1, 7) - columns(y, 0, 6);
      outputs = {concat({max(pairs, -1, true), flip(y, -1)}, -1), sum(reshape(pairs, {3, 129, 2, 3}), 2)};
    }
    EXPECT_TRUE(runs_as(outputs, {"small_rows"})) << dtype;
  }
}

TEST(SmallRows, TakeLittleMatmulsWithSharedOrOwnMatrices) {
  const Tensor hidden = tanh(linear(data({kRows, 3}), data({8, 3}) * 2));
  const Tensor product = matmul(reshape(hidden, {kRows, 2, 4}), data({kRows, 4, 3}));
  EXPECT_TRUE(runs_as({sum(square(product), {1, 2})}, {"small_rows"}));
}

TEST(SmallRows, MayBeTheRowsOfFewerMatricesThanThat) {
  for (const std::int64_t width : {2, 8, 9}) {
    const Tensor product = matmul(data({40, 8, 4}), data({40, 4, width})) + data({40, 1, width});
    EXPECT_TRUE(runs_as({concat({product, sum(product, -1, true)}, -1)}, {"small_rows"})) << width;
  }
}

TEST(SmallRows, AFunctionOfSingleElementsAndItsHessianAreOneKernel) {
  const auto f = [](const Tensor& x) {
    const std::vector<Tensor> v = split(x, 1);
    return sum((v[0] * sin(v[1] * v[2])) + (exp(v[3]) * v[0] * v[1]));
  };
  const Tensor units = eye(4);
  eval(units);
  const auto hessian = [&](const Tensor& x) {
    return vmap([&](const Tensor& unit) { return hvp(f, x, unit); })(units);
  };
  EXPECT_TRUE(runs_as({vmap(hessian)(data({kRows, 4}))}, {"small_rows"}));
}

TEST(SmallRows, AFormulaOfSingleElementsMayBeLongerThanOtherKernels) {
  const auto f = [](const Tensor& x) {
    const std::vector<Tensor> v = unstack(x);
    Tensor total = v[0];
    for (std::size_t i = 1; i < v.size(); ++i) total = total + (v[i] * v[i - 1] * v[i]);
    return total;
  };
  EXPECT_TRUE(runs_as(taylor(vmap(f), data({kRows, 16}), data({kRows, 16}), 4), {"small_rows"}));
}

TEST(SmallRows, WinAGradientWhoseNeighboursWouldLeaveARowKernelNoVectors) {
  const auto f = [](const Tensor& x) { return sum(square(slice(x, 0, 1, {}) - slice(x, 0, 0, -1))) + exp(mean(x)); };
  const std::int64_t filling = 512 * std::int64_t{properties(default_device()).compute_units};
  EXPECT_TRUE(is_written_out({vmap(grad(f))(data({filling, 16}))}));
}

TEST(SmallRows, WorkAcrossRowsSplitsThemIntoStages) {
  const auto mix = [](const Tensor& x) { return roll(x * x, 1, 1) + sum(columns(x, 0, 3), 1, true); };
  const Tensor first = mix(data({kRows, 5}));
  for (const Tensor& across : {mean(first, 0), flip(first, 0)}) {
    const Tensor second = mix(first - across);
    EXPECT_TRUE(is_written_out({second}));
    EXPECT_TRUE(test::matches_interpreter({second}));
  }
}

TEST(SmallRows, LeaveToOthersWhatOneGridHoldsAndWhatIsTooFewOrTooWide) {
  EXPECT_FALSE(is_written_out({layer_norm(softmax(data({kRows, 16})), data({16}))}));
  const auto mix = [](const Tensor& x) { return sum(roll(exp(x), 1, 1) * x, 1, true) * x; };
  EXPECT_FALSE(is_written_out({mix(data({100, 16}))}));
  EXPECT_FALSE(is_written_out({mix(data({kRows, 65}))}));
}

TEST(SmallRows, AChainThatIsTooLongForOneKernelIsCut) {
  Tensor x = data({kRows, 3}, i32);
  for (int step = 0; step < 400; ++step) x = roll(x + sum(x, 1, true), 1, 1);
  EXPECT_THAT(explain({x}).segments.size(), testing::AllOf(testing::Gt(1), testing::Lt(40)));
  EXPECT_TRUE(test::matches_interpreter({x}));
}

// Integers wrap, so any order of a sum gives the same. The values have three axes, of which the last is a row.
Tensor random_step(std::mt19937& dice, const Tensor& a, const Tensor& b) {
  const std::int64_t width = a.shape()[2];
  const auto cut = static_cast<std::int64_t>(dice() % width);
  const auto small = [](const Tensor& x) { return astype(x % 8, f32); };
  switch (dice() % 11) {
    case 0:
      return columns(a, cut, width);
    case 1:
      return columns(concat({a, b}, 2), 0, 12);
    case 2:
      return a - max(b, 2, true);
    case 3:
      return roll(a, cut, 2) * a;
    case 4:
      return sum(expand_dims(columns(a, 0, 4), 2) * expand_dims(columns(b, 0, 5), 3), 3);
    case 5: {
      const auto axis = static_cast<int>(dice() % 2);
      return a + (dice() % 2 == 0 ? roll(a, 1, axis) : sum(a, axis, true));
    }
    case 6:
      return pad(slice(a, 2, 0, width, 2), 2, 1, cut % 3);
    case 7:
      return where(a < columns(b, 0, 1), a * 3, astype(arange(width), i32));
    case 8:
      return astype(matmul(small(a), small(data({a.shape()[0], width, 1 + cut}, i32))), i32);
    case 9:
      return astype(matmul(small(a), small(data({width, 3}, i32))), i32) + data({a.shape()[0], 1, 3}, i32);
    default:
      return prod(a, 2, true) + b;
  }
}

TEST(SmallRows, RandomGraphsMatchTheInterpreter) {
  const std::pair<std::int64_t, std::int64_t> rows[] = {{kRows, 1}, {7, 43}, {130, 2}, {257, 3}};
  int written_out = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    std::mt19937 dice(seed);
    const auto [outer, inner] = rows[seed % 4];
    std::vector<Tensor> values = {data({outer, inner, 6}, i32), data({outer, inner, 9}, i32)};
    while (values.size() < 18) {
      const Tensor a = values[values.size() - 1 - (dice() % 2)];
      const Tensor b = values[dice() % values.size()];
      values.push_back(random_step(dice, a, b));
    }
    values = {values[17], values[16], values[2 + (dice() % 14)]};
    written_out += is_written_out(values) ? 1 : 0;
    EXPECT_TRUE(test::matches_interpreter(values)) << "seed " << seed;
  }
  EXPECT_GE(written_out, 12);
}

}  // namespace
}  // namespace sinter
