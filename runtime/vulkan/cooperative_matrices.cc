#include "runtime/vulkan/cooperative_matrices.h"

namespace sinter::vulkan {
namespace {

// A matrix starts on a 16-byte chunk, and fits the fewest lines that the epilogue takes at a time.
bool suits_tiles(std::uint32_t extent) { return extent == 8 || extent == 16; }

int volume(const MatrixShape& shape) { return shape.rows * shape.columns * shape.depth; }

}  // namespace

ListMatrixProducts matrix_product_lister(VkInstance instance) {
  return reinterpret_cast<ListMatrixProducts>(
      vkGetInstanceProcAddr(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
}

MatrixShape choose_shape(std::span<const MatrixProduct> products, ComponentType operands) {
  MatrixShape best;
  for (const MatrixProduct& product : products) {
    const bool has_types = product.left == operands && product.right == operands &&
                           product.addend == ComponentType::kF32 && product.result == ComponentType::kF32;
    const bool has_extents = suits_tiles(product.rows) && suits_tiles(product.columns) && suits_tiles(product.depth);
    if (!has_types || !has_extents || product.saturates || product.scope != MatrixScope::kSubgroup) continue;
    const MatrixShape shape{static_cast<int>(product.rows), static_cast<int>(product.columns),
                            static_cast<int>(product.depth)};
    if (volume(shape) > volume(best)) best = shape;
  }
  return best;
}

}  // namespace sinter::vulkan
