// The comparison with the interpreter must notice wrong results, or every test that relies on it is empty.
#include <cmath>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/support/reference.h"

namespace sinter {
namespace {

using test::random_tensor;
using test::tensor_of;

bool accepts(const Tensor& pending, const test::Values& result) {
  const Tensor stored = tensor_of(result, pending.shape(), pending.dtype());
  return test::Reference(std::span(&pending, 1)).matches(std::span(&stored, 1));
}

TEST(Tolerances, AreZeroForExactOps) {
  const Tensor one = tensor_of({1}, f32);
  EXPECT_TRUE(accepts(one + one, {2}));
  EXPECT_FALSE(accepts(one + one, {2 + 0x1p-22}));
  EXPECT_FALSE(accepts(one - one, {-0.0}));
  EXPECT_FALSE(accepts(one + one, {NAN}));
  EXPECT_FALSE(accepts(sin(tensor_of({-0.0}, f32)), {0}));
  EXPECT_FALSE(accepts(sum(tensor_of({0x1p60, 1}, i64)), {0x1p60}));
}

TEST(Tolerances, AreFourUnitsForAMathFunction) {
  const Tensor three = sqrt(tensor_of({9}, f32));
  EXPECT_TRUE(accepts(three, {3 + 4 * 0x1p-22}));
  EXPECT_FALSE(accepts(three, {3 + 5 * 0x1p-22}));
}

TEST(Tolerances, AdmitAnUnroundedHalfOnlyOutsideStrictMode) {
  const Tensor x = tensor_of({256}, bf16);
  const Tensor y = tensor_of({1}, bf16);
  EXPECT_TRUE(accepts((x + y) - x, {1}));
  const NumericsScope strict({.strict = true});
  EXPECT_FALSE(accepts((x + y) - x, {1}));
}

// An f16 sum rounds to infinity from 65,520 on, and an accumulator of f32 cannot tell 65,520 from a little less.
TEST(Tolerances, AdmitAnOverflowOnlyWithinTheErrorOfASum) {
  const Tensor near = tensor_of({65504, 16, -0x1p-24}, f16);
  EXPECT_TRUE(accepts(sum(near), {INFINITY}));
  EXPECT_TRUE(accepts(cumsum(flip(near), 0), {-0x1p-24, 16, INFINITY}));
  EXPECT_TRUE(accepts(matmul(near, tensor_of({1, 1, 1}, f16)), {INFINITY}));
  EXPECT_FALSE(accepts(sum(tensor_of({65504, 15.875}, f16)), {INFINITY}));
  EXPECT_FALSE(accepts(sum(tensor_of({65504, 16.125}, f16)), {65504}));
}

TEST(Tolerances, NoticeASmallErrorInALongComputation) {
  const Tensor x = random_tensor({3, 200}, f32, 1);
  for (const Tensor& y : {softmax(x), layer_norm(x, {200}), sum(x, 1), gelu(matmul(x, matrix_transpose(x)))}) {
    test::Values values = test::interpreted(y);
    EXPECT_TRUE(accepts(y, values));
    values[0] *= 1.0003;
    EXPECT_FALSE(accepts(y, values));
  }
}

}  // namespace
}  // namespace sinter
