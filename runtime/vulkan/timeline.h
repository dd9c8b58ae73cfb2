// A device's one hardware queue, and the count of the submissions that it has finished.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "runtime/vulkan/logical_device.h"

namespace sinter::vulkan {

/// The number of a submission, from 1. Ticket 0 is reached from the start.
using Ticket = std::uint64_t;

/// All of Sinter's queues on a device submit here, from any thread, so their work has one order.
///
/// When the process exits, every timeline waits for its work, before the driver's own destructors run. Tickets can
/// then be asked about without calling the driver.
class Timeline {
 public:
  explicit Timeline(const LogicalDevice& device);
  ~Timeline();

  /// Starts a finished command buffer after all earlier ones.
  Ticket submit(VkCommandBuffer commands);
  /// Whether that submission has ended, or the device is lost.
  [[nodiscard]] bool reached(Ticket ticket);
  /// Blocks until it has ended. The result is a failure if the device is lost.
  VkResult wait(Ticket ticket);

 private:
  static void drain_all_at_exit();
  void note_reached(Ticket ticket);

  const LogicalDevice& device_;
  Owned<VkSemaphore> semaphore_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::mutex queue_mutex_;
  std::atomic<Ticket> submitted_ = 0;
  std::atomic<Ticket> known_reached_ = 0;
};

}  // namespace sinter::vulkan
