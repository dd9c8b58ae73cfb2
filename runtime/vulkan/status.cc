// Words for the failures that the calls of this backend can return.
#include "runtime/vulkan/status.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

const char* describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "the device is out of memory";
    case VK_ERROR_TOO_MANY_OBJECTS:
      return "the driver's limit on objects was reached";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "initialization failed";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost";
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "a layer that the environment asks for is not installed";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "no compatible driver is installed";
    default:
      return "the driver reported an error";
  }
}

}  // namespace

bool is_out_of_memory(VkResult result) {
  return result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
         result == VK_ERROR_TOO_MANY_OBJECTS;
}

void check(VkResult result, std::string_view action) {
  if (result >= VK_SUCCESS) return;
  throw Error(is_out_of_memory(result) ? ErrorCode::kOutOfMemory : ErrorCode::kDeviceFailure,
              absl::StrCat(std::string(action), " failed: ", describe(result), " (VkResult ", result, ")"));
}

}  // namespace sinter::vulkan
