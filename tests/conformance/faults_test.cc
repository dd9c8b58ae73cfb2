// The ways in which fusing compilers are known to go wrong, each with an example whose answer is known by hand.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

testing::AssertionResult holds(const Tensor& x, const Values& expected) { return same_values(values_of(x), expected); }

TEST(Faults, AViewMayRunBackward) { EXPECT_TRUE(holds(flip(tensor({1, 2, 3, 4})) * 3, {12, 9, 6, 3})); }

TEST(Faults, IndicesAreLogicalWhateverTheLayout) {
  const Tensor channels_last = tensor_of({0, 0, 0, 0, 1, 0, 1, 0}, {1, 2, 2, 2}, f32);
  EXPECT_TRUE(holds(argmax(mean(permute_dims(channels_last, {0, 3, 1, 2}), -1)), {1}));
}

TEST(Faults, AxesOfEqualSizeAreNotInterchangeable) {
  const Tensor x = tensor_of({1, 2, 3, 4}, {2, 2}, f32);
  EXPECT_TRUE(holds(x - sum(x, 1), {-2, -5, 0, -3}));
  EXPECT_TRUE(holds(x - sum(x, 1, true), {-2, -1, -4, -3}));
}

// Small cases hide the race.
TEST(Faults, ADroppedInputIsNotOverwrittenByItsOwnTranspose) {
  constexpr std::int64_t kMatrices = 1000000;
  Tensor x = reshape(arange(kMatrices * 25, i32), {kMatrices, 5, 5});
  eval(x);
  x = matrix_transpose(std::move(x)) + 1;
  eval(x);
  const Tensor transposed = reshape(arange(5, i32), {5, 1}) + arange(0, 25, 5, i32);
  const Tensor expected = reshape(arange(1, kMatrices * 25, 25, i32), {kMatrices, 1, 1}) + transposed;
  EXPECT_TRUE(all(x == expected).item<bool>());
}

TEST(Faults, ADroppedInputIsNotOverwrittenWhileOtherElementsReadIt) {
  Tensor flipped = random_tensor({200000}, i32, 1);
  flipped = flipped - flip(flipped);
  Tensor stretched = random_tensor({500, 400}, i32, 2);
  stretched = stretched - slice(stretched, 0, 0, 1);
  Tensor squared = random_tensor({150, 150}, i32, 3);
  squared = matmul(squared, squared);
  EXPECT_TRUE(matches_interpreter({flipped, stretched, squared}));
}

TEST(Faults, KernelsThatDifferOnlyInADTypeAreNotConfused) {
  const auto through_i32 = [](const Values& values, DType dtype) {
    return holds(astype(astype(tensor_of(values, dtype), i32), f32), values);
  };
  EXPECT_TRUE(through_i32({3, 4}, i8));
  EXPECT_TRUE(through_i32({300, 400}, i16));
  EXPECT_TRUE(through_i32({-3, 4}, i8));
}

TEST(Faults, ABatchMayBeLongerThanAnAxisOfTheGrid) {
  const Tensor x = ones({70000, 2, 2});
  eval(x);
  EXPECT_TRUE(all(matmul(x, x) == 2).item<bool>());
}

// Only a GPU is asked for the two gigabytes. Elsewhere the elements stay a broadcast, which is indexed as widely.
TEST(Faults, ASumMayHaveMoreElementsThanAnI32CanCount) {
  const Tensor x = broadcast_to(tensor_of(Values(64, 1), i8), {(std::int64_t{1} << 25) + 1, 64});
  if (x.device().kind != DeviceKind::kCpu && !properties(x.device()).is_software) eval(x);
  EXPECT_TRUE(holds(sum(x), {2147483712}));
}

TEST(Faults, APositionMayNeedMoreThan32Bits) {
  constexpr std::int64_t kCount = std::int64_t{1} << 40;
  EXPECT_TRUE(holds(slice(arange(kCount), 0, -1, {}, -kCount / 2), {kCount - 1, 0x1p39 - 1}));
  const Tensor repeated = reshape(broadcast_to(tensor({1, 2, 3}), {kCount, 3}), {-1});
  EXPECT_TRUE(holds(slice(repeated, 0, -4, {}), {3, 1, 2, 3}));
}

TEST(Faults, EmptyTensorsNeverReachAKernel) {
  EXPECT_TRUE(holds(sum(zeros({2, 0}), 1) + 1, {1, 1}));
  const Tensor empty = sum(zeros({2, 3, 0}), 1);
  EXPECT_EQ(empty.shape(), (Shape{2, 0}));
  EXPECT_TRUE(holds(softmax(exp(empty)), {}));
  EXPECT_TRUE(holds(matmul(empty, zeros({0, 1})) + pad(empty, 1, 1, 0, 5), {5, 5}));
}

TEST(Faults, NoRewriteChangesASpecialValue) {
  const Tensor x = tensor_of({NAN, HUGE_VAL, -2, -0.0}, f32);
  const Tensor zero = zeros({4});
  EXPECT_TRUE(holds(x * 0, {NAN, NAN, -0.0, -0.0}));
  EXPECT_TRUE(holds(x * zero, {NAN, NAN, -0.0, -0.0}));
  EXPECT_TRUE(holds(x + zero, {NAN, HUGE_VAL, -2, 0}));
  EXPECT_TRUE(holds(zero - (x - x), {NAN, NAN, 0, 0}));
  EXPECT_TRUE(holds(x == x, {0, 1, 1, 1}));
  EXPECT_TRUE(holds(!(x < zero), {1, 1, 0, 1}));
}

TEST(Faults, AMaximumIsNaNWhereverTheNaNStands) {
  constexpr std::int64_t kLength = 1025;
  const Tensor x = where(eye(kLength, boolean), NAN, random_tensor({kLength}, f32, 1));
  eval(x);
  for (const int axis : {0, 1}) {
    EXPECT_TRUE(holds(max(x, axis), Values(kLength, NAN)));
    EXPECT_TRUE(holds(argmin(x, axis), values_of(arange(kLength))));
  }
}

TEST(Faults, StrictModeRoundsAfterEveryOpAndContractsNothing) {
  const NumericsScope strict({.strict = true});
  const Tensor x = tensor_of({256}, bf16);
  const Tensor y = tensor_of({1}, bf16);
  EXPECT_TRUE(holds(y - ((x + y) - x), {1}));
  const Tensor z = tensor_of({1 + 0x1p-12}, f32);
  EXPECT_TRUE(holds(z * z - 1, {0x1p-11}));
}

// No instruction rounds an f64 to f16, not even for its sign.
TEST(Faults, ASignFromAnF64ReachesAnF16) {
  if (!properties(default_device()).target.has_f64) GTEST_SKIP() << "the device has no f64";
  for (const std::int64_t count : {1, 37}) {
    const Tensor signs = random_tensor({count}, f64, 1);
    EXPECT_TRUE(matches_interpreter({astype(copysign(random_tensor({count}, f32, 2), astype(signs, f32)), f16)}));
    EXPECT_TRUE(matches_interpreter({astype(sum(signs), f16), astype(signs, f16)}));
  }
}

TEST(Faults, AChoiceBetweenAWidenedFloatAndZeroKeepsItsSign) {
  for (const auto& [narrow, wide] : {std::pair(f16, f32), {bf16, f32}, {f32, f64}}) {
    if (wide == f64 && !properties(default_device()).target.has_f64) continue;
    const Tensor x = tensor_of({-0.0, 0.0, -1, 1}, {4}, narrow);
    EXPECT_TRUE(matches_interpreter({elu(x)})) << narrow;
    EXPECT_TRUE(matches_interpreter({elu(astype(x, wide))})) << narrow;
  }
}

TEST(Faults, ACastThatTheUserWroteIsKept) {
  const Tensor x = tensor_of({257, 1e5, 1.75}, f32);
  EXPECT_TRUE(holds(astype(astype(x, bf16), f32), {256, 99840, 1.75}));
  EXPECT_TRUE(holds(astype(astype(x, f16), f32), {257, HUGE_VAL, 1.75}));
  EXPECT_TRUE(holds(astype(astype(x, i8), f32), {127, 127, 1}));
}

TEST(Faults, IntegerDivisionRoundsDownAndAvoidsFloats) {
  const Tensor a = tensor_of({-9, 9, -9, 5, 0x1p62L + 1}, i64);
  const Tensor b = tensor_of({4, -4, -4, 0, 1}, i64);
  EXPECT_TRUE(holds(floor_divide(a, b), {-3, -3, 2, 0, 0x1p62L + 1}));
  EXPECT_TRUE(holds(a % b, {3, -3, -1, 0, 0}));
}

// With AVX-512, the select becomes the mask of one instruction that also loads `b` and merges the bits.
TEST(Faults, ASelectMayKeepAnOperandOfACopysign) {
  const Tensor condition = random_tensor({100}, boolean, 1);
  for (const DType dtype : {f32, f64}) {
    if (dtype == f64 && properties(default_device()).is_software) continue;  // See docs/architecture.md.
    const Tensor a = random_tensor({100}, dtype, 2);
    const Tensor b = random_tensor({100}, dtype, 3);
    EXPECT_TRUE(matches_interpreter({where(condition, copysign(a, b), a)}));
    EXPECT_TRUE(matches_interpreter({where(condition, a, copysign(a, b))}));
  }
}

TEST(Faults, RowsOfManyLengthsShareAFewKernels) {
  const std::int64_t before = stats().kernels_compiled;
  for (std::int64_t length = 2; length <= 200; length += 3) eval({softmax(random_tensor({4, length}, f32, 1), -1)});
  EXPECT_LE(stats().kernels_compiled - before, 8);
}

TEST(Faults, ASliceNeedNotBeAligned) {
  const Tensor x = arange(16, f16);
  EXPECT_TRUE(holds(slice(x, 0, 1, 5) + 1, {2, 3, 4, 5}));
  eval(x);
  EXPECT_TRUE(holds(slice(x, 0, 0, 4) + 1, {1, 2, 3, 4}));
  EXPECT_TRUE(holds(slice(x, 0, 1, 5) + 1, {2, 3, 4, 5}));
  EXPECT_TRUE(holds(slice(x, 0, 7, 15) + 1, {8, 9, 10, 11, 12, 13, 14, 15}));
}

// These would take 2^40 steps if any stage walked every path.
TEST(Faults, ChainsOfDiamondsCompile) {
  Tensor plain = random_tensor({64}, i32, 1);
  Tensor viewed = random_tensor({8, 8}, i32, 2);
  for (int i = 0; i < 40; ++i) {
    plain = (plain >> 3) + (plain ^ i);
    viewed = (matrix_transpose(viewed) >> 1) - flip(viewed, i % 2);
  }
  EXPECT_TRUE(matches_interpreter({plain, viewed}));
}

TEST(Faults, AChainOfScattersIsPlannedInLinearSpaceAndSharesItsKernels) {
  constexpr int kLength = 300;
  const Tensor indices = random_tensor({5}, i64, 1, 0, 20);
  Tensor x = random_tensor({20}, i32, 2);
  for (int i = 0; i < kLength; ++i) x = scatter(x, 0, indices, take(x, flip(indices)) + i);
  const Explanation plan = explain(x);
  std::size_t computed = 0;
  for (const ExplainedSegment& segment : plan.segments) computed += segment.nodes.size();
  EXPECT_LE(computed, 4 * plan.graph.size());
  const std::int64_t before = stats().kernels_compiled;
  EXPECT_TRUE(matches_interpreter({x}));
  EXPECT_LE(stats().kernels_compiled - before, kLength / 10);
}

TEST(Faults, SumsInPartsRepeatBitForBit) {
  const Tensor x = random_tensor({8, 40000}, f32, 1);
  const auto run = [&] {
    const std::vector results{sum(x), sum(reshape(x, {-1, 8}), 0), matmul(x, matrix_transpose(x)), cumsum(x, 1)};
    eval(results);
    std::vector<Bytes> bits(results.size());
    std::ranges::transform(results, bits.begin(), bytes_of);
    return bits;
  };
  const std::vector<Bytes> first = run();
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(run() == first);
}

}  // namespace
}  // namespace sinter::test
