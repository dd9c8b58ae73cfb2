// Reductions, and the softmaxes and norms that are made of them.
#include <cmath>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/conformance/per_dtype.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

struct Layout {
  const char* name;
  Shape shape;
  std::vector<int> axes;

  friend std::ostream& operator<<(std::ostream& out, const Layout& layout) { return out << layout.name; }
};

// Between them they reach each way of splitting the work: within a thread, a subgroup, a workgroup, and across groups.
const Layout kLayouts[] = {
    {"ManyShortRows", {3001, 3}, {1}},
    {"OddRows", {7, 129}, {1}},
    {"AlignedRows", {33, 1024}, {1}},
    {"FewLongRows", {2, 100003}, {1}},
    {"Everything", {257, 3, 171}, {0, 1, 2}},
    {"ShortColumns", {3, 2051}, {0}},
    {"AlignedColumns", {300, 256}, {0}},
    {"FewLongColumns", {40001, 3}, {0}},
    {"MiddleAxis", {5, 67, 9}, {1}},
    {"OuterAndInnerAxes", {6, 5, 7, 11}, {0, 3}},
    {"AlternateAxesAndOnes", {4, 1, 5, 6, 1, 3}, {0, 1, 3}},
};

class ReductionLayout : public testing::TestWithParam<Layout> {};

// The integer sum is exact, so it notices one element that is missed or counted twice. Its values tie often.
TEST_P(ReductionLayout, SumsAndExtremes) {
  const auto& [name, shape, axes] = GetParam();
  const Tensor x = random_tensor(shape, f32, 1);
  const Tensor small = random_tensor(shape, i8, 2);
  EXPECT_TRUE(matches_interpreter({sum(x, axes), min(x, axes, true), sum(small, axes), argmax(small, axes)}));
}

INSTANTIATE_TEST_SUITE_P(, ReductionLayout, testing::ValuesIn(kLayouts), testing::PrintToStringParamName());

class Reduction : public PerDType {};

TEST_P(Reduction, EveryKindOverRows) {
  const Shape shape = {9, 29};
  const Tensor x = random_tensor(shape, dtype(), 1);
  // Floats near 1 neither overflow nor vanish; nor do odd integers, however often they wrap.
  const Tensor factors = is_floating(dtype()) ? random_tensor(shape, dtype(), 2, 0.75, 1.3) : x | true;
  EXPECT_TRUE(
      matches_interpreter({sum(x, 1), prod(factors, 1), max(x, 1), min(x, 1), argmax(x, 1), argmin(x, 1), mean(x, 1)}));
}

// A lane that has no element must not add a value of its own, nor an identity win over an element that equals it.
TEST_P(Reduction, ColumnsOfOneSpecialValue) {
  const Values specials = special_values(dtype());
  Values rows;
  for (int row = 0; row < 5; ++row) rows.insert(rows.end(), specials.begin(), specials.end());
  const Tensor x = tensor_of(rows, {5, std::ssize(specials)}, dtype());
  EXPECT_TRUE(matches_interpreter({max(x, 0), min(x, 0), argmax(x, 0), argmin(x, 0), any(x, 0), all(x, 0)}));
}

INSTANTIATE_TEST_SUITE_P(, Reduction, dtypes_in(DTypeSet::kAny), testing::PrintToStringParamName());

TEST(Reductions, TakeEnoughRowsToFillTheDevice) {
  const std::int64_t rows = std::int64_t{131} * properties(default_device()).compute_units;
  EXPECT_TRUE(matches_interpreter({sum(random_tensor({rows, 132}, f32, 1), 1)}));
}

TEST(Reductions, CombineWideElementsAcrossAWorkgroup) {
  const Tensor x = random_tensor({3, 77}, i64, 1);
  EXPECT_TRUE(matches_interpreter({prod(x | 1, 1), argmin(x, 1)}));
}

TEST(Reductions, FindOneElementAnywhereInARow) {
  const Tensor hot = eye(131, boolean);
  EXPECT_TRUE(matches_interpreter({any(hot, 1), all(!hot, 1), any(hot && !hot, 1), argmax(hot, 1)}));
}

TEST(Reductions, ReadThroughViewsAndFeedOtherOps) {
  const Tensor x = random_tensor({12, 35, 20}, f32, 1);
  const Tensor weights = random_tensor({35, 1}, f16, 2);
  EXPECT_TRUE(
      matches_interpreter({sqrt(sum(square(x - weights), {1, 2})) + 1, argmin(flip(permute_dims(x, {2, 0, 1})), {0, 2}),
                           sum(max(slice(x, 2, 1, {}, 3), 1), 0), sum(broadcast_to(weights, {35, 50}), 1),
                           matrix_transpose(max(x, 2)) * weights}));
}

TEST(Reductions, VarianceSurvivesALargeMean) {
  const Tensor x = random_tensor({6, 300}, f32, 1, 1000, 1001);
  EXPECT_TRUE(matches_interpreter({var(x, 1), std(x, 0, true, 1), var(x)}));
}

// Each addition rounds the same way, so errors that usually cancel add up.
TEST(Reductions, OfEqualTermsStayAccurate) {
  for (const Shape& shape : {Shape{513, 3}, Shape{1000, 40}, Shape{3, 16000}}) {
    const Tensor x = tensor_of(Values(element_count(shape), 0.1F), shape, f32);
    const int axis = shape[0] > shape[1] ? 0 : 1;
    EXPECT_TRUE(matches_interpreter({sum(x, axis)})) << to_string(shape);
    EXPECT_TRUE(matches_interpreter({x / sum(x * 7, axis, true)})) << to_string(shape);
  }
}

// The interpreter would take minutes, and its tolerance for so many terms would not notice.
TEST(Reductions, VarianceOfMillionsOfRowsSurvivesALargeMean) {
  if (properties(default_device()).is_software) GTEST_SKIP() << "it takes too long";
  const Tensor x = random::normal({10'000'000, 3}, 1000, 1, random::key(1));
  eval(x);
  for (const long double variance : values_of(var(x, 0))) EXPECT_NEAR(static_cast<double>(variance), 1, 0.01);
}

TEST(Reductions, RunningSumsOfEqualTermsStayAccurateOnTheCpu) {
  const Tensor x = tensor(std::vector(3000, 0.1F), {1000, 3}, Device::cpu());
  EXPECT_TRUE(matches_interpreter({cumsum(x, 0), cumsum(reshape(x, {-1}), 0)}));
}

TEST(Reductions, EveryReaderOfAValueSeesTheSameBits) {
  for (const DType dtype : {f32, bf16}) {
    const Tensor x = random_tensor({8, 300}, dtype, 1);
    const Tensor y = x * random_tensor({300}, dtype, 2) + x;
    EXPECT_TRUE(all(any(y == max(y, 1, true), 1)).item<bool>()) << dtype;
  }
}

class Normalization : public PerDType {};

TEST_P(Normalization, OverTheLastAxis) {
  const Tensor x = random_tensor({3, 5, 384}, dtype(), 1, -9, 9);
  const Tensor weight = random_tensor({384}, dtype(), 2);
  const Tensor bias = random_tensor({384}, dtype(), 3);
  EXPECT_TRUE(
      matches_interpreter({softmax(x), log_softmax(x), layer_norm(x, weight, bias), rms_norm(x, weight), var(x, -1)}));
}

INSTANTIATE_TEST_SUITE_P(, Normalization, dtypes_in(DTypeSet::kFloating), testing::PrintToStringParamName());

TEST(Normalizations, TakeRowsOfAnyLength) {
  std::vector<Tensor> results;
  for (const Shape& shape : {Shape{4, 1}, Shape{301, 5}, Shape{3, 1025}, Shape{2, 8192}, Shape{1, 100003}}) {
    const Tensor x = random_tensor(shape, f32, 1, -9, 9);
    results.insert(results.end(), {softmax(x), layer_norm(x, {shape.back()})});
  }
  EXPECT_TRUE(matches_interpreter(results));
}

TEST(Normalizations, TakeOtherAxesThanTheLast) {
  const Tensor x = random_tensor({19, 6, 10}, f32, 1, -9, 9);
  EXPECT_TRUE(matches_interpreter({softmax(x, 0), log_softmax(x, 1), layer_norm(x, random_tensor({6, 10}, f32, 2)),
                                   rms_norm(permute_dims(x, {2, 1, 0}), {19})}));
}

TEST(Normalizations, StoreTheResidualThatTheyNormalize) {
  const Tensor residual = random_tensor({5, 520}, bf16, 1) + random_tensor({5, 520}, bf16, 2);
  EXPECT_TRUE(matches_interpreter({residual, rms_norm(residual, random_tensor({520}, bf16, 3))}));
}

TEST(Normalizations, SoftmaxIgnoresWhatIsMaskedAndKeepsNaN) {
  const Tensor x = tensor_of({1e30, -HUGE_VAL, 1e30, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL, 0, NAN, 1}, {3, 3}, f32);
  EXPECT_TRUE(same_values(values_of(softmax(x)), {0.5, 0, 0.5, NAN, NAN, NAN, NAN, NAN, NAN}));
}

}  // namespace
}  // namespace sinter::test
