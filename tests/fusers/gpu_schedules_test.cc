// A GPU's tiled, peeled and long rows, online sums, column sums and thin products.
#include <algorithm>
#include <cmath>
#include <limits>

#include "gmock/gmock.h"
#include "ir/binary.h"
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

// Up to this many, a kernel of its own sums the columns in one launch.
constexpr std::int64_t kMostUnsplitRows = 512;

class GpuSchedules : public testing::TestWithParam<DType> {
 protected:
  void SetUp() override {
    if (default_device() == Device::cpu()) GTEST_SKIP() << "these schedules are a GPU's";
  }

  static Tensor input(const Shape& shape) { return data(shape, GetParam()); }

  // Enough of them that summing columns in the row kernel pays on this device.
  static std::int64_t many_rows(std::int64_t length) {
    return std::max(std::int64_t{properties(default_device()).compute_units} * 33000 / length, kMostUnsplitRows) + 3;
  }

  // `op` of enough copies of some rows that no row needs splitting. The copies may be overwritten.
  static Tensor of_copies(const auto& op, const Tensor& rows) {
    const Tensor copies = tile(rows, {(4 * properties(default_device()).compute_units / rows.shape()[0]) + 1, 1});
    eval(copies);
    return op(copies);
  }

  // Whether that is one kernel with `words` in its summary, and every copy has the interpreter's values.
  static testing::AssertionResult copies_run_with(const std::string& words, const auto& op, const Tensor& rows) {
    const test::Reference reference(std::vector{op(rows)});
    const Tensor result = of_copies(op, rows);
    const Explanation explanation = explain(result);
    if (explanation.segments.size() != 1 || explanation.segments[0].summary.find(words) == std::string::npos) {
      return testing::AssertionFailure() << explanation;
    }
    eval(result);
    const Tensor stacked = reshape(result, {-1, rows.shape()[0], rows.shape()[1]});
    testing::AssertionResult least = reference.matches(std::vector{min(stacked, 0)});
    return least ? reference.matches(std::vector{max(stacked, 0)}) : least;
  }
};

TEST_P(GpuSchedules, ShortOddRowsGoThroughATile) {
  EXPECT_TRUE(runs_with("shared tile", {softmax(input({203, 49}))}));
  EXPECT_TRUE(runs_with("shared tile", {layer_norm(input({43, 197}), input({197}), input({197}))}));
  EXPECT_TRUE(runs_with("shared tile", {log_softmax(input({3001, 3}))}));
}

TEST_P(GpuSchedules, ATileTakesAnyMixtureOfDtypes) {
  const Tensor x = input({701, 13});
  const Tensor hit = x == max(where(data({701, 13}, boolean), x, 0), 1, true);
  EXPECT_TRUE(runs_with("shared tile", {hit, astype(hit, i64) + data({701, 13}, i8), argmin(x, 1)}));
}

TEST_P(GpuSchedules, LongRowsAreReadOnceOnCuda) {
  const bool is_cuda = default_device().kind == DeviceKind::kCuda;
  const Tensor gain = input({17000});
  const auto norm = [&](const Tensor& x) { return layer_norm(x, gain, gain); };
  EXPECT_TRUE(copies_run_with(is_cuda ? "in shared memory" : "row", norm, input({3, 17000})));
}

TEST_P(GpuSchedules, VeryLongOrFewRowsAreSharedByAClusterOnHopper) {
  if (!has_clusters(properties(default_device()).target)) GTEST_SKIP() << "the device has no clusters";
  EXPECT_TRUE(copies_run_with("clusters of", [](const Tensor& x) { return softmax(x); }, input({2, 131073})));
  EXPECT_TRUE(runs_with("clusters of 8", {softmax(input({1, 128000}))}));
  EXPECT_TRUE(runs_with("shared memory, clusters", {softmax(astype(input({1, 32768}), f64))}));
  EXPECT_TRUE(runs_with("shared memory, clusters", {layer_norm(input({1, 32768}), data({32768}, f32))}));
  const Tensor wide = data({1, 32768}, f64);
  EXPECT_TRUE(runs_with("clusters", {layer_norm(wide, Shape{32768}), argmax(wide * wide, 1)}));
  const Tensor counts = data({2, 20001}, i64);
  EXPECT_TRUE(runs_with("shared memory, clusters", {counts - max(counts, 1, true)}));
  EXPECT_TRUE(runs_with("lanes, clusters", {softmax(astype(data({1, 32768}, boolean), f64))}));
  const Tensor x = input({3, 40001}) + input({3, 40001});
  const Tensor ranks = astype(argmax(x, 1, true), GetParam()) + (x - min(x, 1, true));
  EXPECT_TRUE(runs_with("clusters of", {ranks, softmax(x)}));
}

TEST_P(GpuSchedules, OddRowsArePeeled) {
  EXPECT_TRUE(runs_with("peeled, rows in registers", {layer_norm(input({9, 1003}), input({1003}), input({1003}))}));
  const Tensor x = input({11, 2999});
  EXPECT_TRUE(runs_with("peeled", {argmax(x, 1), sum(x * input({11, 1}), 1), x * 2}));
}

TEST_P(GpuSchedules, APeeledRowCanBeSplit) {
  EXPECT_TRUE(runs_with("peeled, ", {argmin(input({3, (1 << 17) + 5}), 1)}));
  EXPECT_TRUE(runs_with("peeled, ", {max(slice(input({1 << 18}), 0, 3, {}))}));
}

TEST_P(GpuSchedules, LoadsThatTheAnchorLeavesUnalignedAreShifted) {
  const Tensor x = input({67, 601});
  Tensor mixed = slice(x, 1, 1, {}) - slice(x, 1, 0, -1);
  for (const DType dtype : {u8, f16, f32, i64}) mixed = mixed + astype(astype(data({600}, dtype), i8), GetParam());
  EXPECT_TRUE(runs_with("peeled", {sum(mixed, 1)}));
}

TEST_P(GpuSchedules, APeeledRowCanOverwriteItsInput) {
  const auto op = [](const Tensor& x) { return log_softmax(x); };
  EXPECT_TRUE(copies_run_with("peeled", op, input({3, 20001})));
  const Tensor result = of_copies(op, input({3, 20001}));
  reset_peak_bytes();
  const std::int64_t before = stats().live_bytes;
  eval(result);
  EXPECT_EQ(stats().peak_bytes, before);
}

TEST_P(GpuSchedules, AnOnlineSumFollowsAMaximumThatKeepsRising) {
  const Tensor ramp = astype(arange(40000, f32) * 0.001, GetParam());
  eval(ramp);
  EXPECT_TRUE(copies_run_with("row kernel", [&](const Tensor& x) { return softmax(x + ramp); }, input({3, 40000})));
  EXPECT_TRUE(runs_with("column kernel", {softmax(input({600, 24}), 0)}));
}

TEST_P(GpuSchedules, AnOnlineSumKeepsSpecialValues) {
  constexpr std::int64_t kLength = 20003;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> values(4 * kLength, -kInfinity);
  values[kLength - 30] = values[kLength - 1] = -200;  // The second row has nothing but -inf.
  values[(2 * kLength) + 5] = kInfinity;
  values[3 * kLength] = 1;
  values[(3 * kLength) + 17000] = std::nanf("");
  const Tensor x = astype(tensor(values, {4, kLength}), GetParam());
  eval(x);
  const Tensor all = of_copies([](const Tensor& rows) { return softmax(rows); }, x);
  eval(all);
  const std::vector<float> found = slice(all, 0, 0, 4).to_vector<float>();
  std::vector<float> wanted(4 * kLength, std::nanf(""));
  std::fill_n(wanted.begin(), kLength, 0);
  wanted[kLength - 30] = wanted[kLength - 1] = 0.5;
  EXPECT_THAT(found, testing::Pointwise(testing::NanSensitiveFloatEq(), wanted));
}

TEST_P(GpuSchedules, ALayerNormsGradientsTakeOnePass) {
  for (const std::int64_t length : {96, 1000}) {
    const Tensor x = astype(input({many_rows(length), length}), f32);
    const Tensor dy = astype(input(x.shape()), f32);
    const auto row_mean = [](const Tensor& t) { return mean(t, -1, true); };
    const Tensor scale = rsqrt(row_mean(square(x - row_mean(x))) + 1e-5);
    const Tensor y = (x - row_mean(x)) * scale;
    const Tensor g = dy * input({length});
    const std::vector outputs{astype(scale * (g - row_mean(g) - y * row_mean(g * y)), GetParam()), sum(dy * y, 0),
                              sum(dy, 0)};
    EXPECT_EQ(explain(outputs).segments.size(), 1);
    EXPECT_TRUE(runs_with("with column sums", outputs));
  }
}

TEST_P(GpuSchedules, RowsAndColumnsOfOneInputAreReducedTogether) {
  const Tensor x = input({2, (many_rows(38) / 2) + 1, 38});
  const Tensor columns = sum(x, {0, 1});
  EXPECT_TRUE(runs_with("with column sums", {columns, argmax(x, 2)}));
}

TEST_P(GpuSchedules, AColumnSumCanUseAResultThatIsAlsoStored) {
  const Tensor x = input({many_rows(64), 64});
  const Tensor centre = mean(x, 1, true);
  EXPECT_TRUE(runs_with("with column sums", {centre, sum(x - centre, 0)}));
}

TEST_P(GpuSchedules, OddAndShortRowsHaveTheirColumnsSummedToo) {
  for (const std::int64_t length : {2, 8, 63}) {
    const Tensor x = input({many_rows(63), length});
    EXPECT_TRUE(runs_with("with column sums", {sum(x, 0), max(x, 1)})) << length;
  }
}

TEST_P(GpuSchedules, ColumnsAreSummedApartWhereRowsAreFewOrTransposed) {
  for (const Tensor& x : {input({kMostUnsplitRows, 64}), matrix_transpose(input({64, many_rows(64)}))}) {
    EXPECT_THAT(explain({sum(x, 0), max(x, 1)}).text(), testing::Not(testing::HasSubstr("column sums")));
  }
}

TEST_P(GpuSchedules, ManyLongColumnsAreNotSplit) {
  const Tensor total = sum(input({1100, 8200}), 0);
  EXPECT_THAT(explain(total).text(), testing::Not(testing::HasSubstr("; then")));
  EXPECT_TRUE(runs_with("column kernel", {total}));
}

// Its rows and its columns have as many elements, so only the axes tell them apart.
TEST_P(GpuSchedules, TheColumnSumsOfASquareAreNotTakenForItsRowSums) {
  const auto side = std::max(static_cast<std::int64_t>(std::sqrt(many_rows(1)) / 2) * 2, kMostUnsplitRows) + 2;
  const Tensor x = input({side, side});
  EXPECT_TRUE(test::matches_interpreter({max(x, 1) + sum(x, 0)}));
  EXPECT_TRUE(test::matches_interpreter({max(x - sum(x, 0), 1)}));
  EXPECT_TRUE(runs_with("with column sums", {sum(x, 0), sum(x, 1)}));
}

TEST_P(GpuSchedules, ThinProductsAreReductions) {
  EXPECT_TRUE(runs_with("row kernel", {gelu(linear(input({1, 520}), input({70, 520}), input({70})))}));
  EXPECT_TRUE(runs_with("row kernel", {matrix_transpose(linear(input({2, 333}), input({70, 333})))}));
  EXPECT_TRUE(runs_with("row kernel", {matmul(input({3, 70, 37}), input({3, 37, 2})) + input({70, 1})}));
  EXPECT_TRUE(runs_with("column kernel", {matmul(input({3, 1, 261}), input({3, 261, 40}))}));
  EXPECT_TRUE(runs_with("loop kernel", {matmul(input({50, 2, 2}), input({50, 2, 2}))}));
  EXPECT_TRUE(runs_with("tiles", {matmul(input({2, 261}), input({261, 40}))}));
}

TEST_P(GpuSchedules, AMatrixVectorProductTakesTheNormBeforeIt) {
  const Tensor weights = input({1101, 520});
  const Tensor x = input({1, 520});
  const Tensor gain = input({520});
  EXPECT_TRUE(runs_as({gelu(linear(rms_norm(x, gain), weights))}, {"matmul"}));
  EXPECT_TRUE(runs_as({matmul(weights, layer_norm(reshape(x, {520}) + gain, gain, gain))}, {"matmul"}));
  EXPECT_TRUE(runs_with("many in turn", {linear(softmax(x), weights)}));
}

TEST_P(GpuSchedules, ANormKeepsItsOwnKernelIfOthersNeedItOrTheMatrixIsReadByColumns) {
  const Tensor weights = input({1101, 520});
  const Tensor normed = rms_norm(input({1, 520}), input({520}));
  EXPECT_TRUE(runs_as({linear(normed, weights), normed}, {"reduce_broadcasted", "matmul"}));
  const Tensor by_columns = matmul(rms_norm(input({1, 520}), input({520})), input({520, 1101}));
  EXPECT_EQ(explain(by_columns).segments.size(), 2);
}

INSTANTIATE_TEST_SUITE_P(, GpuSchedules, testing::Values(bf16, f32), testing::PrintToStringParamName());

}  // namespace
}  // namespace sinter
