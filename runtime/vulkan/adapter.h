// The physical devices of this machine: what each can do, and whether that is enough.
#pragma once

#include <volk.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "sinter/device.h"

namespace sinter::vulkan {

/// A physical device, as far as it can be known without opening it.
struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_OTHER;
  /// What the device lacks, or empty if it is usable. Of an unusable one, only the name is also known.
  std::string missing;
  DeviceProperties properties;

  std::uint32_t queue_family = 0;
  /// How many bits the family's timestamps have, or 0 if it has none; and the time from one value to the next.
  std::uint32_t timestamp_bits = 0;
  double tick_seconds = 0;
  std::array<std::uint32_t, 3> max_grid{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::uint32_t max_allocations = 0;
  /// Whether a pipeline must ask for the target's subgroup size, because the device has several.
  bool must_request_subgroup_size = false;
  /// Whether subgroup size control is an extension, as it is before Vulkan 1.3.
  bool subgroup_control_is_extension = false;
  bool has_f16 = false;
};

/// Every physical device: the usable ones first, and among them discrete GPUs, then other hardware, then software.
/// Throws if there is no loader or no driver.
std::vector<Adapter> find_adapters();

/// Creates a device with one queue and the features that kernels use. The caller destroys it.
VkDevice create_device(const Adapter& adapter);

}  // namespace sinter::vulkan
