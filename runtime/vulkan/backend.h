// The backend for devices with Vulkan 1.2 or later.
#pragma once

#include <memory>
#include <vector>

#include "runtime/backend.h"

namespace sinter::vulkan {

/// Throws if the driver is missing or does not start.
std::vector<FoundDevice> list_devices();
/// `index` counts the usable devices: discrete GPUs, then other hardware, then software.
std::unique_ptr<Backend> open_backend(int index);

}  // namespace sinter::vulkan
