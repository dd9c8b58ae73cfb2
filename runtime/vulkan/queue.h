// Queues that record commands for a device's timeline.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/vulkan/logical_device.h"
#include "runtime/vulkan/memory.h"
#include "runtime/vulkan/timeline.h"

namespace sinter::vulkan {

/// The arguments must outlive the queue and its fences.
std::unique_ptr<Queue> make_queue(const LogicalDevice& device, Timeline& timeline, Memory& memory);

}  // namespace sinter::vulkan
