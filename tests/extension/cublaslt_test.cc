// cuBLASLt as a registered kernel. Only its refusals can be tested without a GPU that has it.
#include <algorithm>

#include "gmock/gmock.h"
#include "sinter/sinter.h"

namespace sinter::test {
namespace {

using testing::HasSubstr;
using testing::Optional;

std::shared_ptr<const Kernel> entry() { return find_kernels("matmul", "cuda", std::vector{bf16, bf16}).at(0); }

std::optional<std::string> refusal(const Shape& left, const Strides& strides, std::int64_t offset = 0) {
  Shape right = left;
  right[right.size() - 2] = left.back();
  const KernelCall call{
      "matmul", {}, {{bf16, left, strides, offset}, {bf16, right, contiguous_strides(right)}}, {{bf16, left}}};
  return entry()->refuse(call, {});
}

TEST(CublasLt, TakesOnlyLargeProductsOfAlignedLines) {
  EXPECT_EQ(refusal({4096, 4096}, {4096, 1}), std::nullopt);
  EXPECT_EQ(refusal({4096, 4096}, {1, 4104}, 8), std::nullopt);
  EXPECT_EQ(refusal({2, 3, 2048, 2048}, {0, 0, 2048, 1}), std::nullopt);
  EXPECT_THAT(refusal({256, 256}, {256, 1}), Optional(HasSubstr("too small")));
  EXPECT_THAT(refusal({8, 65536}, {65536, 1}), Optional(HasSubstr("too thin")));
  for (const Strides& strides : {Strides{8192, 2}, {4097, 1}, {0, 1}, {-4096, 1}, {8, 1}}) {
    EXPECT_THAT(refusal({4096, 4096}, strides), Optional(HasSubstr("contiguous lines"))) << strides;
  }
  EXPECT_THAT(refusal({4096, 4096}, {4096, 1}, 4), Optional(HasSubstr("16 bytes")));
  EXPECT_THAT(refusal({2, 3, 2048, 2048}, {0, 1 << 22, 2048, 1}), Optional(HasSubstr("contiguous lines")));
}

// Small integers, whose products every order of summing gets exactly.
Tensor integers(const Shape& shape, DType dtype) {
  const Tensor x = astype(floor(random::uniform(shape) * 5) - 2, dtype);
  eval({x});
  return x;
}

void expect_same_as_generated(const Tensor& a, const Tensor& b) {
  const Tensor by_library = matmul(a, b);
  const Explanation explanation = explain(by_library);
  ASSERT_EQ(explanation.segments.size(), 1) << explanation;
  EXPECT_THAT(explanation.segments[0].summary, HasSubstr("\"cublaslt\"")) << explanation;
  eval({by_library});
  // Bands of rows that are too thin for the library.
  constexpr std::int64_t kBand = 120;
  const std::int64_t rows = a.shape()[a.shape().size() - 2];
  for (std::int64_t end = kBand; end < rows + kBand; end += kBand) {
    const auto band = [&](const Tensor& x) { return slice(x, -2, std::min(end, rows) - kBand, std::min(end, rows)); };
    const Tensor generated = matmul(band(a), b);
    ASSERT_NE(explain(generated).segments.back().provider, kKernelProvider);
    eval({generated});
    ASSERT_TRUE(all(equal(generated, band(by_library))).item<bool>()) << a.dtype() << a.shape() << b.shape() << end;
  }
}

TEST(CublasLt, MatchesTheGeneratedKernelsInEveryLayout) {
  if (default_device().kind != DeviceKind::kCuda || !entry()->available()) GTEST_SKIP() << "no cuBLASLt";
  constexpr std::int64_t kRows = 2056;
  constexpr std::int64_t kDepth = 2304;
  constexpr std::int64_t kColumns = 2112;
  for (const DType dtype : {f16, bf16, f32, f64}) {
    expect_same_as_generated(integers({kRows, kDepth}, dtype), matrix_transpose(integers({kColumns, kDepth}, dtype)));
  }
  const Tensor right = integers({kDepth, kColumns}, bf16);
  expect_same_as_generated(matrix_transpose(integers({kDepth, kRows}, bf16)), right);
  expect_same_as_generated(matrix_transpose(integers({kDepth, kRows}, bf16)),
                           matrix_transpose(integers({kColumns, kDepth}, bf16)));
  expect_same_as_generated(slice(integers({kRows, kDepth + 16}, bf16), 1, 8, kDepth + 8), right);
  expect_same_as_generated(integers({2, 3, 1024, kDepth}, bf16), integers({2, 3, kDepth, 1536}, bf16));
  expect_same_as_generated(integers({kRows, kDepth}, bf16), integers({2, kDepth, kColumns}, bf16));
}

}  // namespace
}  // namespace sinter::test
