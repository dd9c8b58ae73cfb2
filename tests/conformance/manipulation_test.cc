// Views, concat, pad and take: alone, on top of each other, and between other ops.
#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/conformance/per_dtype.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

class Movement : public PerDType {};

TEST_P(Movement, KeepsEveryValue) {
  const Tensor x = random_tensor({37, 70}, dtype(), 1);
  const Tensor specials = tensor_of(special_values(dtype()), dtype());
  const Tensor joined = concat({flip(specials), pad(specials, 0, 2, 3, true)});
  EXPECT_TRUE(matches_interpreter({matrix_transpose(x), take(joined, arange(-joined.size(), joined.size()))}));
}

INSTANTIATE_TEST_SUITE_P(, Movement, dtypes_in(DTypeSet::kAny), testing::PrintToStringParamName());

TEST(Views, PermuteAxesInEveryOrder) {
  const Tensor x = random_tensor({33, 5, 68}, f32, 1);
  EXPECT_TRUE(matches_interpreter({permute_dims(x, {0, 2, 1}), permute_dims(x, {1, 0, 2}), permute_dims(x, {1, 2, 0}),
                                   permute_dims(x, {2, 0, 1}), permute_dims(x, {2, 1, 0})}));
}

TEST(Views, SliceWithAnyOffsetAndStep) {
  const Tensor x = random_tensor({9, 48}, i16, 1);
  EXPECT_TRUE(
      matches_interpreter({slice(x, 1, 8, 40), slice(x, 1, 3, 35), slice(x, 1, 1, {}, 3), slice(x, 1, -2, 4, -5),
                           slice(x, 0, {}, {}, -2), slice(slice(x, 0, 4, 5), 1, 7, 8), flip(x)}));
}

TEST(Views, StackWhereNoOneStridedMapWouldDo) {
  const Tensor x = random_tensor({6, 10, 14}, f32, 1);
  const Tensor regrouped = reshape(permute_dims(x, {2, 0, 1}), {35, 24});
  const Tensor stretched = reshape(broadcast_to(slice(x, 1, 2, 3), {6, 5, 14}), {7, 60});
  EXPECT_TRUE(matches_interpreter({regrouped, reshape(flip(matrix_transpose(regrouped), 0), {8, 105}),
                                   slice(stretched, 1, 50, 3, -4), slice(reshape(flip(x, 1), {-1}), 0, 5, {}, 11)}));
}

TEST(Views, OfComputedValuesFeedOtherOps) {
  const Tensor x = random_tensor({67, 67}, f32, 1);
  const Tensor y = x + 1;
  EXPECT_TRUE(
      matches_interpreter({y - matrix_transpose(y), slice(y, 1, 1, {}) - slice(y, 1, 0, -1),
                           flip(y, 0) * slice(y, 0, 3, 4), matrix_transpose(reshape(arange(67 * 67), {67, 67}))}));
}

TEST(Concat, JoinsAlongEachAxis) {
  const Tensor x = random_tensor({3, 4, 8}, f32, 1);
  const Tensor y = random_tensor({3, 4, 8}, f16, 2);
  EXPECT_TRUE(matches_interpreter({concat({x, y}, 0), concat({x, slice(x, 1, 1, 2), -x}, 1), concat({x, y, x}, 2),
                                   concat({slice(y, 2, 0, 3), y}, 2),
                                   abs(concat({-slice(x, 2, 4, 8), slice(x, 2, 0, 4)}, 2)) + x}));
}

TEST(Concat, JoinsMoreTensorsThanAKernelHasArguments) {
  std::vector<Tensor> parts;
  parts.reserve(600);
  for (int i = 0; i < 600; ++i) parts.push_back(random_tensor({2, 2}, i32, i));
  EXPECT_TRUE(matches_interpreter({concat(parts, 1)}));
}

TEST(Pad, FillsAfterItsProducerAndBeforeItsReader) {
  const Tensor x = random_tensor({5, 13}, f32, 1);
  const Tensor framed = pad(pad(exp(x), 0, 1, 2), 1, 3, 0, -1);
  EXPECT_TRUE(matches_interpreter({framed, flip(framed) + 1, sum(framed, 1), slice(pad(x, 1, 4, 4, 7), 1, 0, 3)}));
}

TEST(Take, GathersAlongEachAxisWithAnyIntegerIndices) {
  const Tensor x = random_tensor({11, 7, 24}, f32, 1);
  const Tensor indices = random_tensor({2, 9}, i32, 2, -7, 7);
  EXPECT_TRUE(matches_interpreter({take(x, indices, 0) + 1, take(x + 1, indices, 1), take(flip(x), indices * 3, 2),
                                   take(x, random_tensor({}, u8, 3, 0, 11), 0), sum(take(x, indices, 0), -1),
                                   take(x, take(indices, abs(indices) % 2, 0), 1)}));
}

TEST(Take, PicksWhatAnArgmaxFound) {
  const Tensor x = random_tensor({13, 40}, f32, 1);
  EXPECT_TRUE(matches_interpreter({take(x, argmax(x, 1), 1)}));
}

TEST(Take, AnIndexOutOfRangeFailsTheReadAndNothingElse) {
  const Tensor x = tensor_of({1, 2, 3}, f32);
  for (const std::int64_t index :
       {std::int64_t{3}, std::int64_t{-4}, std::int64_t{1} << 32, std::numeric_limits<std::int64_t>::min()}) {
    const Tensor result = take(x, tensor({std::int64_t{0}, index})) * 2;
    try {
      values_of(result);
      ADD_FAILURE() << index << " was accepted";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kIndexOutOfRange);
      EXPECT_NE(std::string(error.what()).find("take"), std::string::npos) << error.what();
    }
  }
  EXPECT_TRUE(same_values(values_of(take(x, tensor_of({-3, 2}, i64)) * 2), {2, 6}));
}

// Both operands of a concat may be computed at every position, with the unwanted one's index clamped or masked.
TEST(Take, UnderAPadReportsNoIndexThatItWasNotGiven) {
  const Tensor x = random_tensor({5}, f32, 1);
  EXPECT_TRUE(matches_interpreter({pad(take(x, tensor({1000, 1003, 1004}) - 1000), 0, 9, 9)}));
}

}  // namespace
}  // namespace sinter::test
