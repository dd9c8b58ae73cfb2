// Matrix products: every dtype, sizes on and off the tiles, every layout of the operands, and the ops around them.
#include <cmath>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/sinter.h"
#include "tests/conformance/per_dtype.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

Tensor product(const Shape& a, const Shape& b, DType dtype) {
  return matmul(random_tensor(a, dtype, 1), random_tensor(b, dtype, 2));
}

// Matrices whose columns are contiguous.
Tensor transposed(Shape shape, DType dtype) {
  std::swap(shape[shape.size() - 2], shape.back());
  return matrix_transpose(random_tensor(shape, dtype, 3));
}

// A device uses its largest tiles only if every compute unit gets one. This many products of four tiles see to that.
std::int64_t filling_batch() { return (properties(default_device()).compute_units + 3) / 4; }

class Matmul : public PerDType {};

TEST_P(Matmul, OfRaggedSizes) { EXPECT_TRUE(matches_interpreter({product({37, 53}, {53, 29}, dtype())})); }

INSTANTIATE_TEST_SUITE_P(, Matmul, dtypes_in(DTypeSet::kNumeric), testing::PrintToStringParamName());

// On CUDA, f16 and bf16 go to the tensor cores, which load rows by 8 elements where they are so aligned.
class TiledMatmul : public PerDType {};

TEST_P(TiledMatmul, SpansSeveralTiles) {
  const std::int64_t n = filling_batch();
  EXPECT_TRUE(matches_interpreter(
      {product({n, 136, 264}, {n, 264, 256}, dtype()), product({n, 131, 67}, {n, 67, 259}, dtype())}));
}

TEST_P(TiledMatmul, ReadsTransposedOperands) {
  const std::int64_t n = filling_batch();
  const Tensor a = random_tensor({n, 136, 72}, dtype(), 1);
  const Tensor at = transposed({n, 136, 72}, dtype());
  const Tensor bt = transposed({n, 72, 144}, dtype());
  EXPECT_TRUE(matches_interpreter({matmul(a, bt), matmul(at, random_tensor({n, 72, 144}, dtype(), 2)),
                                   matmul(transposed({35, 21}, dtype()), transposed({21, 43}, dtype()))}));
}

TEST_P(TiledMatmul, ReadsStridedOperands) {
  const Tensor x = random_tensor({64, 96}, dtype(), 1);
  const Tensor b = random_tensor({32, 48}, dtype(), 2);
  EXPECT_TRUE(matches_interpreter(
      {matmul(slice(x, 1, 8, 40), b), matmul(slice(x, 1, 3, 35), b), matmul(slice(x, 1, {}, {}, -3), flip(b, 0))}));
}

TEST_P(TiledMatmul, TakesBatchesAndBroadcastsThem) {
  const Tensor heads = permute_dims(random_tensor({2, 24, 3, 16}, dtype(), 1), {0, 2, 1, 3});
  EXPECT_TRUE(matches_interpreter({matmul(heads, matrix_transpose(heads)), product({3, 1, 9, 20}, {4, 20, 11}, dtype()),
                                   product({5, 7, 16}, {16, 24}, dtype())}));
}

TEST_P(TiledMatmul, FeedsABiasAnActivationAResidualAndACast) {
  const std::int64_t n = 4 * filling_batch();
  const Tensor x = random_tensor({n, 70, 48}, dtype(), 1);
  const Tensor y = linear(x, random_tensor({136, 48}, dtype(), 2), random_tensor({136}, dtype(), 3));
  const Tensor z = gelu(y, GeluForm::kTanh) + random_tensor({n, 70, 136}, dtype(), 4);
  EXPECT_TRUE(matches_interpreter({astype(z, dtype() == f32 ? f16 : f32)}));
}

INSTANTIATE_TEST_SUITE_P(, TiledMatmul, testing::Values(f16, bf16, f32), testing::PrintToStringParamName());

TEST(Matmuls, TakeVectorsAndExtentsOfOne) {
  EXPECT_TRUE(
      matches_interpreter({product({300}, {300}, f32), product({70, 130}, {130}, f32), product({130}, {130, 70}, f16),
                           product({9}, {4, 9, 5}, i32), product({33, 1}, {1, 17}, f32)}));
}

TEST(Matmuls, CutALongDepthIntoParts) {
  const Tensor ones = tensor(std::vector<float>(2'000'003, 1), {2'000'003});
  EXPECT_EQ(matmul(ones, ones).item<float>(), 2'000'003);
  for (const DType dtype : {bf16, f32, i32}) {
    EXPECT_TRUE(matches_interpreter({product({5, 9001}, {9001, 7}, dtype) + random_tensor({7}, dtype, 3)})) << dtype;
  }
  EXPECT_TRUE(matches_interpreter({matrix_transpose(product({2, 16, 8200}, {2, 8200, 8}, f16))}));
}

TEST(Matmuls, StoreTheirResultTransposed) {
  const std::int64_t n = filling_batch();
  for (const DType dtype : {bf16, f32}) {
    EXPECT_TRUE(matches_interpreter({relu(matrix_transpose(product({n, 136, 24}, {n, 24, 131}, dtype)))})) << dtype;
  }
}

// Hopper doubles the tile of a deep product that has many. The interpreter would take too long, so the operands are
// small integers, whose sums are exact, and the result is compared with that of f32.
TEST(Matmuls, OfHalvesAgreeWithF32WhenTheyAreLarge) {
  if (default_device().kind != DeviceKind::kCuda) GTEST_SKIP() << "only CUDA has tensor cores";
  const auto operand = [](std::int64_t rows, std::int64_t columns, bool by_columns) {
    const Tensor x =
        astype(round(random::uniform(by_columns ? Shape{columns, rows} : Shape{rows, columns}, f32, -1, 1)), f16);
    eval({x});
    return by_columns ? matrix_transpose(x) : x;
  };
  for (const auto& [rows, columns] : {std::pair(2568, 2552), std::pair(40008, 120)}) {
    for (int layout = 0; layout < 4; ++layout) {
      const Tensor a = operand(rows, 2056, layout % 2 == 1);
      const Tensor b = operand(2056, columns, layout / 2 == 1);
      EXPECT_TRUE(all(matmul(a, b) == matmul(astype(a, f32), astype(b, f32))).item<bool>()) << rows << ' ' << layout;
    }
  }
}

// Counting in f16 stops at 2,048, and in bf16 at 256.
TEST(Matmuls, AccumulateHalvesInF32) {
  for (const DType dtype : {f16, bf16}) {
    const Tensor x = tensor_of(Values(std::size_t{2} * 8192, 1), {2, 8192}, dtype);
    EXPECT_TRUE(same_values(values_of(matmul(x, matrix_transpose(x))), Values(4, 8192))) << dtype;
  }
}

TEST(Matmuls, UseEveryBitOfAnF32) {
  const Tensor x = random_tensor({64, 64}, f32, 1);
  EXPECT_TRUE(same_values(values_of(matmul(x, eye(64))), values_of(x)));
}

// A tile that hangs over the edge must not multiply its padding by its neighbours' infinities.
TEST(Matmuls, KeepSpecialValuesInTheirOwnRowsAndColumns) {
  for (const DType dtype : {f32, f16}) {
    const Tensor a = tensor_of({1, 1, 1, HUGE_VAL, 1, 1, NAN, 1, 1}, {3, 3}, dtype);
    const Tensor b = tensor_of({1, 0, 2, 2, 3, 3}, {3, 2}, dtype);
    EXPECT_TRUE(same_values(values_of(matmul(a, b)), {6, 5, HUGE_VAL, NAN, NAN, NAN})) << dtype;
  }
}

// The padding of a tile is zero after the prologue, not before: exp(0) is 1.
TEST(Matmuls, ReadComputedOperandsAndFeedViewsAndReductions) {
  const Tensor a = random_tensor({19, 21}, f32, 1);
  const Tensor b = random_tensor({21, 19}, f32, 2);
  const Tensor y = matmul(a, b);
  EXPECT_TRUE(matches_interpreter({matmul(exp(a), b + 1), y + matrix_transpose(y), matmul(softmax(y * 0.1), a),
                                   matmul(concat({a, a}, 0), astype(random_tensor({21, 8}, i8, 3), f32))}));
}

}  // namespace
}  // namespace sinter::test
