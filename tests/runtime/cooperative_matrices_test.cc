// Which of a Vulkan device's cooperative matrices are taken.
#include "runtime/vulkan/cooperative_matrices.h"

#include <vector>

#include "gtest/gtest.h"

namespace sinter::vulkan {
namespace {

using enum ComponentType;

TEST(CooperativeMatrices, AreTheLargestOfTheirDType) {
  const std::vector<MatrixProduct> products = {{.rows = 16, .columns = 8, .depth = 8},
                                               {.rows = 16, .columns = 16, .depth = 16},
                                               {.rows = 16, .columns = 8, .depth = 16},
                                               {.rows = 8, .columns = 16, .depth = 16, .left = kBf16, .right = kBf16}};
  EXPECT_EQ(choose_shape(products, kF16), (MatrixShape{16, 16, 16}));
  EXPECT_EQ(choose_shape(products, kBf16), (MatrixShape{8, 16, 16}));
}

TEST(CooperativeMatrices, MustSumInF32AcrossASubgroupAndFitATile) {
  const std::vector<MatrixProduct> products = {{.rows = 16, .columns = 16, .depth = 16, .addend = kF16},
                                               {.rows = 16, .columns = 16, .depth = 16, .result = kF16},
                                               {.rows = 16, .columns = 16, .depth = 16, .right = kBf16},
                                               {.rows = 16, .columns = 16, .depth = 16, .saturates = VK_TRUE},
                                               {.rows = 8, .columns = 8, .depth = 8, .scope = MatrixScope::kWorkgroup},
                                               {.rows = 64, .columns = 64, .depth = 16},
                                               {.rows = 16, .columns = 16, .depth = 4}};
  EXPECT_EQ(choose_shape(products, kF16), MatrixShape{});
}

}  // namespace
}  // namespace sinter::vulkan
