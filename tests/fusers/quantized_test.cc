// The kernels that read quantized tensors. tests/io/gguf_test.cc ties the interpreter's decoding to GGML's.
#include <random>

#include "fusers/kernels/rewriting/byte_products.h"
#include "gmock/gmock.h"
#include "ir/block_format.h"
#include "tests/fusers/fusion_check.h"
#include "tests/support/errors.h"

namespace sinter {
namespace {

using enum QuantFormat;
using test::fails;
using test::matches_interpreter;
using testing::Each;
using testing::HasSubstr;

// Any codes, and scales of either sign between 2^-10 and 2^-6.
Bytes random_blocks(const Shape& shape, QuantFormat format) {
  static std::uint32_t seed = 0;
  std::mt19937 engine(++seed);
  const BlockFormat& layout = *find_block_format(static_cast<int>(format));
  Bytes blocks(element_count(shape) / layout.elements * layout.bytes());
  for (std::byte& byte : blocks) byte = static_cast<std::byte>(engine());
  for (std::size_t at = layout.halves_first ? 0 : 4 * layout.words; at < blocks.size(); at += layout.bytes()) {
    for (std::size_t half = 0; std::cmp_less(half, layout.halves); ++half) {
      blocks[at + (2 * half) + 1] = static_cast<std::byte>((engine() & 0x8f) + 0x14);
    }
  }
  return blocks;
}

QuantizedTensor weights(const Shape& shape, QuantFormat format) {
  return from_blocks(random_blocks(shape, format), shape, format);
}

std::int64_t extra_bytes(const std::function<Tensor()>& work) {
  synchronize();
  reset_peak_bytes();
  const std::int64_t before = stats().live_bytes;
  eval(work()).wait();
  return stats().peak_bytes - before;
}

class Format : public testing::TestWithParam<QuantFormat> {};
INSTANTIATE_TEST_SUITE_P(Quantized, Format, testing::ValuesIn(kAllQuantFormats), testing::PrintToStringParamName());

TEST_P(Format, BlocksComeBackAsTheyWentIn) {
  for (const Shape& shape : {Shape{256}, {3, 7, 512}, {0, 256}, {5, 0}}) {
    const Bytes blocks = random_blocks(shape, GetParam());
    const QuantizedTensor x = from_blocks(blocks, shape, GetParam());
    EXPECT_EQ(x.bytes(), std::ssize(blocks));
    EXPECT_EQ(x.to(Device::cpu()).to_blocks(), blocks);
    EXPECT_EQ(dequantize(x).shape(), shape);
  }
}

TEST_P(Format, ZerosAreZero) {
  const QuantizedTensor x = quantized_zeros({19, 256}, GetParam());
  EXPECT_THAT(x.to_blocks(), Each(std::byte{0}));
  EXPECT_THAT(dequantize(x).to_vector<float>(), Each(0.0F));
}

TEST_P(Format, AProductWithAVectorIsOneKernelThatWalksBlocks) {
  const Tensor y = silu(linear(data({1, 768}), weights({48, 768}, GetParam()), data({48})));
  EXPECT_EQ(explain(y).segments.size(), 1);
  EXPECT_TRUE(runs_with("a quantized block at a time", {y}));
}

TEST_P(Format, AProductWithAQ8VectorIsInIntegersWhereThatIsFaster) {
  const bool in_integers = multiplies_bytes(properties(default_device()).target);
  const Tensor y = linear(dequantize(weights({1, 512}, kQ8_0)), weights({40, 512}, GetParam()));
  EXPECT_TRUE(runs_with(in_integers ? "in integers" : "a quantized block at a time", {y}));
}

TEST(Quantized, IntegerProductsHoldAtTheExtremesAndForFewRows) {
  // Every code is -128 and every scale 1; then every weight is 127.
  Bytes least(34, std::byte{0x80});
  least[0] = std::byte{0};
  least[1] = std::byte{0x3c};
  const QuantizedTensor x = from_blocks(least, {1, 32}, kQ8_0);
  EXPECT_THAT(linear(dequantize(x), quantize(full({16, 32}, 127.0), kQ8_0)).to_vector<float>(),
              Each(-128.0F * 127 * 32));
  for (const std::int64_t rows : {3, 8}) {
    EXPECT_TRUE(matches_interpreter({linear(dequantize(weights({2, 64}, kQ8_0)), weights({rows, 64}, kQ5_0))}));
  }
}

TEST_P(Format, AProductWithManyRowsDecodesIntoTiles) {
  EXPECT_TRUE(runs_as({linear(data({21, 256}), weights({37, 256}, GetParam()))}, {"matmul"}));
}

TEST_P(Format, ALookupDecodesOnlyItsRows) {
  const Tensor rows = embedding(tensor({36, 0, -2, 17}, {2, 2}), weights({37, 256}, GetParam()));
  EXPECT_TRUE(runs_as({rows}, {"elementwise"}));
}

TEST(Quantized, ProductsOfAnyHeightAndDtypeMatch) {
  for (const auto& [lines, rows] : {std::pair(1, 1), {1, 5}, {1, 37}, {3, 20}, {4, 32}, {5, 1}}) {
    EXPECT_TRUE(matches_interpreter({linear(data({lines, 96}), weights({rows, 96}, kQ4_0))})) << lines << " " << rows;
  }
  for (const DType dtype : {f16, bf16}) {
    EXPECT_TRUE(matches_interpreter({linear(data({96}, dtype), weights({32, 96}, kQ8_0), data({32}))})) << dtype;
    EXPECT_TRUE(matches_interpreter({linear(data({2, 20, 96}, dtype), weights({40, 96}, kQ8_0))})) << dtype;
  }
  EXPECT_THAT(linear(zeros({2, 0}), weights({3, 0}, kQ8_0)).to_vector<float>(), testing::ElementsAre(0, 0, 0, 0, 0, 0));
}

TEST(Quantized, SumsAreInF32) {
  const QuantizedTensor weight = quantize(full({8, 256}, 127.0), kQ8_0);
  for (const std::int64_t rows : {1, 64}) {
    EXPECT_THAT(linear(full({rows, 256}, 4.0), weight).to_vector<float>(), Each(130048.0F));
    EXPECT_THAT(linear(full({rows, 256}, 4.0, bf16), weight).to_vector<float>(), Each(130048.0F));
  }
}

TEST(Quantized, ViewsOfEitherOperandKeepTheirOffsets) {
  const QuantizedTensor weight = weights({40, 512}, kQ4_K);
  const auto part = [&](std::int64_t row, std::int64_t column) {
    return slice(slice(dequantize(weight), 0, row, row + 16), 1, column, column + 256);
  };
  const auto vector = [] { return slice(data({300}), 0, 3, 259); };
  for (const auto& [row, column] : {std::pair(16, 256), {3, 32}, {16, 5}}) {
    EXPECT_TRUE(matches_interpreter({matmul(part(row, column), vector())})) << row << " " << column;
  }
  EXPECT_TRUE(matches_interpreter({matmul(flip(part(0, 0)), vector())}));
  EXPECT_TRUE(matches_interpreter({matmul(data({16}), part(1, 0))}));
  EXPECT_TRUE(matches_interpreter({linear(data({9, 256}), part(7, 100))}));
  EXPECT_TRUE(matches_interpreter({sum(part(2, 64), 1), part(0, 1) * 2}));
}

TEST(Quantized, AGatedLayerIsOneKernel) {
  const Tensor x = data({1, 256});
  const Tensor y = silu(linear(x, weights({64, 256}, kQ4_K))) * linear(x, weights({64, 256}, kQ6_K));
  EXPECT_EQ(explain(y).segments.size(), 1);
  EXPECT_TRUE(matches_interpreter({y}));
}

TEST(Quantized, NoWeightIsStoredAtItsFullSize) {
  const QuantizedTensor weight = weights({1024, 512}, kQ4_0);
  const auto tied = [&](const Tensor& ids) { return linear(tanh(embedding(ids, weight)), weight); };
  const auto compiled = compile(tied);
  for (const std::int64_t rows : {1, 24}) {
    const Tensor ids = tensor(std::vector<std::int32_t>(rows, 5));
    EXPECT_LT(extra_bytes([&] { return tied(ids); }), weight.bytes());
    EXPECT_LT(extra_bytes([&] { return compiled(ids); }), weight.bytes());
    EXPECT_LT(extra_bytes([&] { return linear(data({rows, 512}, bf16), weight); }), weight.bytes());
  }
}

TEST(Quantized, TheyAreArgumentsOfCompiledFunctionsAndConstantsOfTransforms) {
  const auto apply = compile([](Tensor x, QuantizedTensor w) { return linear(std::move(x), std::move(w)); });
  const Tensor x = data({2, 64});
  for (const QuantFormat format : {kQ4_0, kQ4_0, kQ8_0}) {
    const QuantizedTensor weight = weights({16, 64}, format);
    EXPECT_EQ(test::bytes_of(apply(x, weight)), test::bytes_of(linear(x, weight)));
  }
  const QuantizedTensor weight = weights({16, 64}, kQ5_0);
  const Tensor gradient = grad([&](const Tensor& given) { return sum(linear(given, weight)); })(x);
  EXPECT_LT(max(abs(gradient - sum(dequantize(weight), 0))).item<float>(), 1e-5);
  const Tensor mapped = vmap([&](const Tensor& row) { return linear(row, weight); })(x);
  EXPECT_LT(max(abs(mapped - linear(x, weight))).item<float>(), 1e-5);
}

TEST(Quantized, QuantizingWorksInsideACompiledFunction) {
  const auto round_trip = [](const Tensor& x) { return dequantize(quantize(x, kQ8_0)); };
  const Tensor x = data({3, 7, 64}, bf16);
  EXPECT_EQ(test::bytes_of(compile(round_trip)(x)), test::bytes_of(round_trip(x)));
  // Half a step of 2 / 127, and the rounding of the scale.
  EXPECT_LT(max(abs(round_trip(x) - x)).item<float>(), (1.0 / 127) + (2.0 / 2048));
}

TEST(Quantized, MistakesAreNamed) {
  using enum ErrorCode;
  const QuantizedTensor weight = weights({4, 64}, kQ8_0);
  EXPECT_THAT([] { quantized_zeros({4, 288}, kQ4_K); }, fails(kShapeMismatch, HasSubstr("multiple of 256")));
  EXPECT_THAT([] { quantized_zeros({}, kQ4_0); }, fails(kShapeMismatch, HasSubstr("multiple of 32")));
  EXPECT_THAT([] { from_blocks(Bytes(33), {32}, kQ8_0); }, fails(kShapeMismatch, HasSubstr("needs 34 bytes of Q8_0")));
  EXPECT_THAT([] { quantize(ones({256}), kQ6_K); }, fails(kUnsupported, HasSubstr("Q8_0 or Q4_0")));
  EXPECT_THAT([] { dequantize(QuantizedTensor()); }, fails(kInvalidArgument, HasSubstr("undefined")));
  EXPECT_THAT([&] { dequantize(weight, i32); }, fails(kDTypeMismatch, HasSubstr("dequantize")));
  EXPECT_THAT([&] { linear(ones({32}), weight); }, fails(kShapeMismatch, HasSubstr("(4, 64)")));
  EXPECT_THAT([&] { return embedding(tensor({4}), weight).to_vector<float>(); },
              fails(kIndexOutOfRange, HasSubstr("")));
  QuantizedTensor spoiled = weight;
  for_each_tensor(spoiled, [](Tensor& plane) { plane = astype(plane, f32); });
  EXPECT_THAT([&] { dequantize(spoiled); }, fails(kInvalidArgument, HasSubstr("replaced")));
}

}  // namespace
}  // namespace sinter
