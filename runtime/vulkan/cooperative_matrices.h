// What Sinter uses of VK_KHR_cooperative_matrix and VK_KHR_shader_bfloat16, which Debian 12's headers predate.
//
// The structures have the layouts and the numbers of the specification's, under names that later headers leave free.
#pragma once

#include <volk.h>

#include <cstdint>
#include <span>

#include "sinter/device.h"

namespace sinter::vulkan {

inline constexpr const char* kCooperativeMatrixExtension = "VK_KHR_cooperative_matrix";
inline constexpr const char* kBfloat16Extension = "VK_KHR_shader_bfloat16";

/// With smaller subgroups, a workgroup could have more of them than its tile has matrices.
inline constexpr int kLeastMatrixSubgroupSize = 8;

/// VkPhysicalDeviceCooperativeMatrixFeaturesKHR.
struct CooperativeMatrixFeatures {
  VkStructureType sType = static_cast<VkStructureType>(1000506000);
  void* pNext = nullptr;
  VkBool32 cooperative_matrix = VK_FALSE;
  VkBool32 robust_buffer_access = VK_FALSE;
};

/// VkPhysicalDeviceCooperativeMatrixPropertiesKHR.
struct CooperativeMatrixStages {
  VkStructureType sType = static_cast<VkStructureType>(1000506002);
  void* pNext = nullptr;
  VkShaderStageFlags stages = 0;
};

/// VkPhysicalDeviceShaderBfloat16FeaturesKHR.
struct Bfloat16Features {
  VkStructureType sType = static_cast<VkStructureType>(1000141000);
  void* pNext = nullptr;
  VkBool32 type = VK_FALSE;
  VkBool32 dot_product = VK_FALSE;
  VkBool32 cooperative_matrix = VK_FALSE;
};

/// Some values of VkComponentTypeKHR and of VkScopeKHR.
enum class ComponentType : std::uint32_t { kF16 = 0, kF32 = 1, kBf16 = 1000141000 };
enum class MatrixScope : std::uint32_t { kWorkgroup = 2, kSubgroup = 3 };  // NOLINT(performance-enum-size)

/// VkCooperativeMatrixPropertiesKHR: one way in which a device can compute `left * right + addend`.
struct MatrixProduct {
  VkStructureType sType = static_cast<VkStructureType>(1000506001);
  void* pNext = nullptr;
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;
  std::uint32_t depth = 0;
  ComponentType left = ComponentType::kF16;
  ComponentType right = ComponentType::kF16;
  ComponentType addend = ComponentType::kF32;
  ComponentType result = ComponentType::kF32;
  VkBool32 saturates = VK_FALSE;
  MatrixScope scope = MatrixScope::kSubgroup;
};

using ListMatrixProducts = VkResult(VKAPI_PTR*)(VkPhysicalDevice, std::uint32_t* count, MatrixProduct* products);
/// vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR, or null if the loader cannot find it.
ListMatrixProducts matrix_product_lister(VkInstance instance);

/// The largest of the products with such operands that generated kernels can use, or zeros.
MatrixShape choose_shape(std::span<const MatrixProduct> products, ComponentType operands);

}  // namespace sinter::vulkan
