// Command buffers go round: the oldest is recorded anew as soon as the device has finished with it.
#include "runtime/vulkan/recorder.h"

#include <utility>

#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

/// Enough to spread the cost of a submission thin, and few enough that the device starts on a long plan early.
constexpr int kCommandsPerSubmission = 64;
/// How far the host may run ahead of the device.
constexpr std::size_t kMaxSubmissions = 64;

Owned<VkCommandPool> create_pool(const LogicalDevice& device) {
  const VkCommandPoolCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT | VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
      .queueFamilyIndex = device.adapter().queue_family};
  return device.create(device.api().vkCreateCommandPool, device.api().vkDestroyCommandPool, info,
                       "creating a command pool");
}

}  // namespace

Recorder::Recorder(const LogicalDevice& device, Timeline& timeline)
    : device_(device), timeline_(timeline), pool_(create_pool(device)) {}

VkCommandBuffer Recorder::next_command() {
  if (open_commands_ >= kCommandsPerSubmission) flush();
  if (open_commands_ > 0) record_barrier(open_, /*for_host=*/false);
  return beside_last_command();
}

VkCommandBuffer Recorder::beside_last_command() {
  if (open_commands_ == 0) open();
  ++open_commands_;
  return open_;
}

Ticket Recorder::flush() {
  if (std::exchange(open_commands_, 0) == 0) return last_ticket_;
  record_barrier(open_, /*for_host=*/true);
  check(device_.api().vkEndCommandBuffer(open_), "recording Vulkan commands");
  last_ticket_ = timeline_.submit(open_);
  submissions_.push_back({open_, last_ticket_});
  return last_ticket_;
}

void Recorder::drain() {
  try {
    if (!process_is_exiting()) flush();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no fence follows these commands, so none is left to tell.
  }
  timeline_.wait(last_ticket_);
}

void Recorder::open() {
  const VolkDeviceTable& api = device_.api();
  if (submissions_.size() >= kMaxSubmissions ||
      (!submissions_.empty() && timeline_.reached(submissions_.front().ticket))) {
    check(timeline_.wait(submissions_.front().ticket), "work on the Vulkan device");
    open_ = submissions_.front().commands;
    submissions_.pop_front();
  } else {
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = pool_.get(),
                                           .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                           .commandBufferCount = 1};
    check(api.vkAllocateCommandBuffers(device_.handle(), &info, &open_), "allocating a command buffer");
  }
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(api.vkBeginCommandBuffer(open_, &info), "recording Vulkan commands");
}

void Recorder::record_barrier(VkCommandBuffer commands, bool for_host) const {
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
  device_.api().vkCmdPipelineBarrier(commands, kStages, later_stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace sinter::vulkan
