#include "runtime/vulkan/commands.h"

namespace sinter::vulkan {

Owned<VkCommandPool> create_command_pool(const LogicalDevice& device, VkCommandPoolCreateFlags flags) {
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = flags,
                                     .queueFamilyIndex = device.adapter().queue_family};
  return device.create(device.api().vkCreateCommandPool, device.api().vkDestroyCommandPool, info,
                       "creating a command pool");
}

VkCommandBuffer allocate_commands(const LogicalDevice& device, VkCommandPool pool) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool,
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  check(device.api().vkAllocateCommandBuffers(device.handle(), &info, &commands), "allocating a command buffer");
  return commands;
}

void begin_commands(const LogicalDevice& device, VkCommandBuffer commands, VkCommandBufferUsageFlags usage) {
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, .flags = usage};
  check(device.api().vkBeginCommandBuffer(commands, &info), "recording Vulkan commands");
}

void record_barrier(const LogicalDevice& device, VkCommandBuffer commands, bool for_host) {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  VkPipelineStageFlags later_stages = kStages;
  VkMemoryBarrier barrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = kWrites, .dstAccessMask = kReads | kWrites};
  if (for_host) {
    later_stages |= VK_PIPELINE_STAGE_HOST_BIT;
    barrier.dstAccessMask |= VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT;
  }
  device.api().vkCmdPipelineBarrier(commands, kStages, later_stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void end_commands(const LogicalDevice& device, VkCommandBuffer commands) {
  record_barrier(device, commands, /*for_host=*/true);
  check(device.api().vkEndCommandBuffer(commands), "recording Vulkan commands");
}

}  // namespace sinter::vulkan
