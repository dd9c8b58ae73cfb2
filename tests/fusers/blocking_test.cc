// Loops in which a GPU thread takes a block of elements. Only large ones do, so sizes here grow with the device.
#include <string>

#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

class Blocks : public testing::TestWithParam<DType> {
 protected:
  // `shape` behind a leading axis that gives it enough elements for blocks of `size`.
  static Tensor many(Shape shape, std::int64_t size = 32) {
    const std::int64_t wanted = size * 256 * properties(default_device()).compute_units;
    shape.insert(shape.begin(), (wanted / element_count(shape)) + 1);
    return data(shape, GetParam());
  }

  static testing::AssertionResult runs_in_blocks(const std::vector<Tensor>& outputs) {
    const Explanation explanation = explain(outputs);
    const bool blocked = explanation.segments.back().summary.find("a block to a thread") != std::string::npos;
    if (blocked == (default_device() == Device::cpu())) return testing::AssertionFailure() << explanation;
    return test::matches_interpreter(outputs);
  }
};

TEST_P(Blocks, Transpose) {
  EXPECT_TRUE(runs_in_blocks({matrix_transpose(many({40, 128}, 64))}));
  const Tensor x = many({96, 96});
  const Tensor sum = x + matrix_transpose(x);
  EXPECT_TRUE(runs_in_blocks({sum, sum > 0}));
  EXPECT_TRUE(runs_in_blocks({pad(matrix_transpose(many({3, 104}, 24)), 2, 0, 5)}));
}

TEST_P(Blocks, ReadBackwardStridedAndOffAlignment) {
  const Tensor x = many({66});
  EXPECT_TRUE(runs_in_blocks({slice(x, 1, 1, 65) * flip(slice(x, 1, 2, 66), 1)}));
  EXPECT_TRUE(runs_in_blocks({slice(many({80}, 64), 1, 1, {}, 2)}));
}

TEST_P(Blocks, ReadOneBufferAsNumbersAndAsBits) {
  const Tensor x = slice(many({80}, 64), 1, 1, {}, 2);
  EXPECT_TRUE(runs_in_blocks({astype(signbit(x), f32) + astype(x, f32)}));
}

TEST_P(Blocks, JoinEqualPiecesOfARow) {
  const Tensor x = many({3, 64});
  const Tensor a = slice(x, -1, 0, 32);
  const Tensor b = slice(x, -1, 32, 64);
  const Tensor angle = data({3, 32}, GetParam());
  EXPECT_TRUE(runs_in_blocks({concat({a * angle - b, b * angle + a}, -1)}));
  EXPECT_TRUE(runs_in_blocks({concat({a + b, a - b, a * b}, -1)}));
}

TEST_P(Blocks, Pool) {
  EXPECT_TRUE(runs_in_blocks({max_pool2d(many({2, 16, 32}, 64), 3, {.stride = 2, .padding = 1})}));
  EXPECT_TRUE(runs_in_blocks({avg_pool2d(many({3, 12, 24}, 64), 2)}));
}

TEST_P(Blocks, ConvolveDepthwise) {
  EXPECT_TRUE(
      runs_in_blocks({conv2d(many({3, 12, 24}), data({3, 1, 3, 3}, GetParam()), {}, {.padding = 1, .groups = 3})}));
}

TEST_P(Blocks, Upsample) {
  EXPECT_TRUE(runs_in_blocks({upsample_nearest2d(many({2, 5, 12}, 8), {.scale_factor = 2})}));
  EXPECT_TRUE(runs_in_blocks({upsample_bilinear2d(many({2, 5, 12}, 8), {.scale_factor = 2})}));
  EXPECT_TRUE(runs_in_blocks({upsample_bilinear2d(many({2, 5, 12}, 8), {.size = {8, 32}}, true)}));
}

TEST_P(Blocks, CheckTheirIndices) {
  const Tensor x = many({16});
  EXPECT_THROW(test::values_of(take(x, tensor({0, 1, 2, 3, 4, 5, 6, 16, 8, 9, 10, 11, 12, 13, 14, 15}), 1)), Error);
}

INSTANTIATE_TEST_SUITE_P(, Blocks, testing::Values(bf16, f32), testing::PrintToStringParamName());

}  // namespace
}  // namespace sinter
