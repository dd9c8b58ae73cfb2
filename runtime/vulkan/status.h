// Turning Vulkan's results into errors.
#pragma once

#include <volk.h>

#include <string_view>

namespace sinter::vulkan {

/// Whether the host or the device had no room.
bool is_out_of_memory(VkResult result);
/// Throws `kOutOfMemory` or `kDeviceFailure`, naming `action` and the result, unless the result is a success.
void check(VkResult result, std::string_view action);

}  // namespace sinter::vulkan
