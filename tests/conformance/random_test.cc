// Random tensors: the stream that they come from, and how they are distributed.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/conformance/per_dtype.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

TEST(Random, TheFirstDrawOfSeedZeroIsPhiloxsKnownAnswer) {
  random::seed(0);
  const Tensor top_bits = random::uniform({4}) * 0x1p24;
  EXPECT_TRUE(same_values(values_of(top_bits), {0x6627e8, 0xe169c5, 0xbc57ac, 0x9b00db}));
}

TEST(Random, DrawsDifferAndEachIsOneValue) {
  const Tensor first = random::normal({100});
  const Tensor second = random::normal({100});
  EXPECT_FALSE(any(first == second).item<bool>());
  EXPECT_TRUE(same_values(values_of(first - first), Values(100, 0)));
}

TEST(Random, AReplayedPlanDrawsNewValues) {
  const Values first = values_of(random::uniform({64}));
  const std::int64_t plans = stats().plans_built + stats().plans_restored;
  EXPECT_FALSE(same_values(values_of(random::uniform({64})), first));
  EXPECT_EQ(stats().plans_built + stats().plans_restored, plans);
}

TEST(Random, NeitherOrderNorFusionNorViewsChangeTheStream) {
  const auto draw_two = [] {
    random::seed(0xfedcba9876543210);
    const Tensor first = random::uniform({7, 9}, f32, -3, 0.7);
    return std::pair(first, random::normal({7, 9}, f32, 1, 0.3));
  };
  const auto [a, b] = draw_two();
  const Values transposed = values_of(matrix_transpose(b));
  const Values fused = values_of(a);
  const FusionScope op_by_op(false);
  const auto [c, d] = draw_two();
  EXPECT_TRUE(same_values(values_of(c), fused));
  EXPECT_TRUE(same_values(values_of(matrix_transpose(d)), transposed));
}

TEST(Random, AKeyRepeatsItsValuesAndLeavesTheGeneratorAlone) {
  const auto draw = [](std::optional<random::Key> key) { return values_of(random::uniform({64}, f32, 0, 1, key)); };
  random::seed(5);
  const Values unkeyed = draw({});
  random::seed(5);
  const random::Key parent = random::key(9);
  const std::vector<random::Key> keys = random::split(parent);
  EXPECT_EQ(random::split(parent), keys);
  EXPECT_TRUE(same_values(draw(keys[0]), draw(keys[0])));
  EXPECT_FALSE(same_values(draw(keys[0]), draw(keys[1])));
  EXPECT_FALSE(same_values(draw(keys[0]), draw(parent)));
  EXPECT_TRUE(same_values(draw({}), unkeyed));
}

class Distribution : public PerDType {
 protected:
  static constexpr std::int64_t kCount = 20000;

  // The Kolmogorov-Smirnov distance, which a true sample of this size exceeds 0.014 in one time out of a thousand.
  // Rounding to bf16 adds up to 0.004.
  static void expect_drawn_from(Values sample, double (*cumulative)(double)) {
    std::sort(sample.begin(), sample.end());
    double distance = 0;
    for (std::size_t i = 0; i < sample.size(); ++i) {
      distance =
          std::max(distance, std::abs(cumulative(static_cast<double>(sample[i])) - static_cast<double>(i) / kCount));
    }
    EXPECT_LT(distance, 0.018);
  }
};

TEST_P(Distribution, UniformFillsItsRangeAndStaysShortOfTheEnd) {
  const Tensor x = random::uniform({kCount}, dtype(), -1, 3, random::key(0x123456789abcdef));
  EXPECT_TRUE(matches_interpreter({x}));
  const Values sample = values_of(x);
  EXPECT_GE(std::ranges::min(sample), -1);
  EXPECT_LT(std::ranges::max(sample), 3);
  expect_drawn_from(sample, [](double value) { return (value + 1) / 4; });
}

TEST_P(Distribution, NormalHasItsMeanAndDeviation) {
  const Tensor x = random::normal({kCount}, dtype(), 1, 2, random::key(7));
  EXPECT_TRUE(matches_interpreter({x}));
  expect_drawn_from(values_of(x), [](double value) { return std::erfc((1 - value) / 2 / std::numbers::sqrt2) / 2; });
}

INSTANTIATE_TEST_SUITE_P(, Distribution, dtypes_in(DTypeSet::kFloating), testing::PrintToStringParamName());

}  // namespace
}  // namespace sinter::test
