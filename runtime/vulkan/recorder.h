// The command buffers of one queue: opening, ordering, submitting and reusing them.
#pragma once

#include <deque>

#include "runtime/vulkan/logical_device.h"
#include "runtime/vulkan/timeline.h"

namespace sinter::vulkan {

/// Puts a barrier between commands and one at the end of each submission. A barrier reaches all later submissions to
/// the hardware queue, so the last one also orders this recorder's work before that of any other on the timeline.
class Recorder {
 public:
  Recorder(const LogicalDevice& device, Timeline& timeline);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// Where to record one command that sees the writes of all those before it.
  VkCommandBuffer next_command();
  /// Where to record one command that may run beside the last, and after all the others.
  VkCommandBuffer beside_last_command();
  /// Submits what is recorded, if anything is. Once the ticket is reached, the host sees the writes of every command.
  Ticket flush();
  /// Flushes, and then submits a buffer of the caller's that `end_commands` has ended.
  Ticket submit(VkCommandBuffer commands);
  /// Submits and waits. Does not throw: a lost device has nothing left to wait for.
  void drain();

 private:
  struct Submission {
    VkCommandBuffer commands;
    Ticket ticket;
  };

  void open();

  const LogicalDevice& device_;
  Timeline& timeline_;
  Owned<VkCommandPool> pool_;
  /// Oldest first.
  std::deque<Submission> submissions_;
  VkCommandBuffer open_ = VK_NULL_HANDLE;
  int open_commands_ = 0;
  Ticket last_ticket_ = 0;
};

}  // namespace sinter::vulkan
