// The CPU's ways round gathers and packing, at sizes that leave ragged ends.
#include "tests/fusers/fusion_check.h"

namespace sinter {
namespace {

class CpuSchedules : public testing::TestWithParam<DType> {
 protected:
  void SetUp() override {
    if (default_device() != Device::cpu()) GTEST_SKIP() << "these schedules are the CPU's";
  }

  static Tensor input(const Shape& shape) { return data(shape, GetParam()); }
};

TEST_P(CpuSchedules, OddRowsBecomeLines) {
  EXPECT_TRUE(runs_with("in lines", {input({37, 61}) * input({61}) + input({37, 1})}));
  EXPECT_TRUE(runs_with("in lines", {input({2, 33001}) - input({33001})}));
  EXPECT_TRUE(runs_with("in lines", {concat({flip(input({30, 21}), 1), slice(input({30, 79}), 1, 0, {}, 2)}, 1)}));
}

TEST_P(CpuSchedules, WindowsAreReadInSteps) {
  EXPECT_TRUE(runs_with("in lines", {max_pool2d(input({2, 3, 19, 45}), 3, {.stride = 2, .padding = 1})}));
  EXPECT_TRUE(
      runs_with("in lines", {conv2d(input({1, 3, 13, 29}), input({3, 1, 3, 3}), {}, {.padding = 1, .groups = 3})}));
}

TEST_P(CpuSchedules, TransposesGoByTiles) {
  EXPECT_TRUE(runs_with("transposed tiles", {input({261, 275}) + matrix_transpose(input({275, 261}))}));
  const Tensor mask = input({2, 31, 3, 45}) > 0;
  eval(mask);
  const auto turned = [](const Tensor& x) { return permute_dims(x, {2, 3, 0, 1}); };
  EXPECT_TRUE(
      runs_with("transposed tiles", {where(turned(mask), turned(input({2, 31, 3, 45})), input({3, 45, 2, 31}))}));
  EXPECT_TRUE(runs_with("transposed tiles", {pad(matrix_transpose(input({43, 45})), 0, 2, 1)}));
}

TEST_P(CpuSchedules, ColumnsAreSwept) {
  const Tensor x = input({70, 1003});
  const Tensor doubled = x + x;
  EXPECT_TRUE(runs_with("column kernel", {doubled, sum(doubled * input({1003}), 0), argmax(x, 0)}));
  EXPECT_TRUE(runs_with("column kernel", {max(input({9, 4133}), 0)}));
}

TEST_P(CpuSchedules, LongRowsKeepCostlyValuesBetweenPasses) {
  EXPECT_TRUE(runs_with("row kernel", {softmax(input({3, 32768 + 83}), -1)}));
  const Tensor x = input({5, 333});
  const Tensor a = tanh(x);
  const Tensor b = sigmoid(x);
  const Tensor c = erf(x);  // There is no room to keep a third.
  EXPECT_TRUE(runs_with("row kernel", {(a - max(a + b + c, 1, true)) * b * c}));
}

TEST_P(CpuSchedules, LongRowsHaveTheirColumnsSummed) {
  const Tensor x = input({9, 8203});
  EXPECT_TRUE(runs_with("with column sums", {max(x, 1), sum(x, 0)}));
}

TEST_P(CpuSchedules, ThinProductsAreNotPacked) {
  EXPECT_TRUE(runs_with(" 1x", {linear(input({1, 4099}), input({7, 4099}), input({7}))}));
  EXPECT_TRUE(runs_with(" 4x", {linear(input({4, 37}), input({70, 37}))}));
  EXPECT_TRUE(runs_with(" 3x", {matmul(input({2, 3, 261}), input({2, 261, 275}))}));
  EXPECT_TRUE(runs_with(" 2x", {matmul(input({70, 37}), input({37, 2})) + input({70, 1})}));
  EXPECT_TRUE(runs_with(" 1x", {matmul(matrix_transpose(input({37, 70})), input({37}))}));
  // The lanes past the end of the depth hold 1 / 0.
  EXPECT_TRUE(runs_with(" 1x", {linear(1 / (abs(input({1, 19})) * 2), 1 / abs(input({5, 19})))}));
}

TEST_P(CpuSchedules, ProductsGoByStripsAndSlabs) {
  EXPECT_TRUE(runs_with("matmul kernel", {linear(input({101, 531}), input({19, 531}), input({19}))}));
  EXPECT_TRUE(runs_with("matmul kernel", {matmul(matrix_transpose(input({7, 803})), input({7, 277}))}));
}

// A vector that started elsewhere would span a carry, or the edge of the padding, unawares.
TEST_P(CpuSchedules, TilesStartOnAVectorOfATransposedLeftOperand) {
  EXPECT_TRUE(runs_with("matmul kernel", {linear(matrix_transpose(input({14, 32, 32})), input({9, 32}))}));
  EXPECT_TRUE(runs_with("matmul kernel", {matmul(pad(input({399, 1}), 0, 1, 0, 2), input({1, 17}))}));
}

INSTANTIATE_TEST_SUITE_P(, CpuSchedules, testing::Values(bf16, f32), testing::PrintToStringParamName());

// Were the indices behind the padding read as 0, they would be out of range.
TEST(CpuSteps, LeaveIndicesThatPaddingHidesInRange) {
  const Tensor indices = tensor(std::vector<std::int32_t>(37, -1000), {37});
  EXPECT_TRUE(test::matches_interpreter({pad(take(data({5}), indices + 1003, 0), 0, 3, 4)}));
}

TEST(ColumnSums, OfRaggedRowsJoinTheRowKernelWithTheirCasts) {
  const std::int64_t length = default_device() == Device::cpu() ? 77 : 78;
  const Tensor x = data({(std::int64_t{properties(default_device()).compute_units} * 33000 / length) + 3, length});
  const std::vector outputs = {max(x, 1), astype(reshape(sum(x - mean(x, 1, true), 0), {1, length}), bf16), sum(x, 0)};
  EXPECT_EQ(explain(outputs).segments.size(), 1);
  EXPECT_TRUE(runs_with("with column sums", outputs));
}

}  // namespace
}  // namespace sinter
