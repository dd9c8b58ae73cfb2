// The steps in the life of any command buffer.
#pragma once

#include "runtime/vulkan/logical_device.h"

namespace sinter::vulkan {

/// A pool for the device's one hardware queue.
Owned<VkCommandPool> create_command_pool(const LogicalDevice& device, VkCommandPoolCreateFlags flags);
/// A primary command buffer, which is freed with its pool.
VkCommandBuffer allocate_commands(const LogicalDevice& device, VkCommandPool pool);
/// Forgets what the buffer held. It must not be pending.
void begin_commands(const LogicalDevice& device, VkCommandBuffer commands, VkCommandBufferUsageFlags usage);
/// Has later dispatches and copies, and the host if asked, see the writes of earlier ones.
void record_barrier(const LogicalDevice& device, VkCommandBuffer commands, bool for_host);
/// Records a last barrier, for the host and for all later submissions, and makes the buffer ready to submit.
void end_commands(const LogicalDevice& device, VkCommandBuffer commands);

}  // namespace sinter::vulkan
