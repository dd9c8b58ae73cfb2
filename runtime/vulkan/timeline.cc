// Submitting and waiting, on one timeline semaphore.
#include "runtime/vulkan/timeline.h"

#include <cstdlib>
#include <limits>
#include <vector>

namespace sinter::vulkan {
namespace {

struct LiveTimelines {
  std::mutex mutex;
  std::vector<Timeline*> all;
};

/// Never destroyed, since a timeline may be.
LiveTimelines& live_timelines() {
  static auto* const live = new LiveTimelines;
  return *live;
}

Owned<VkSemaphore> create_semaphore(const LogicalDevice& device) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
  return device.create(device.api().vkCreateSemaphore, device.api().vkDestroySemaphore, info, "creating a semaphore");
}

}  // namespace

Timeline::Timeline(const LogicalDevice& device) : device_(device), semaphore_(create_semaphore(device)) {
  device.api().vkGetDeviceQueue(device.handle(), device.adapter().queue_family, 0, &queue_);
  // Handlers run in reverse order, so this one comes before those that opening the device has registered.
  std::atexit(drain_all_at_exit);
  const std::scoped_lock lock(live_timelines().mutex);
  live_timelines().all.push_back(this);
}

Timeline::~Timeline() {
  const std::scoped_lock lock(live_timelines().mutex);
  std::erase(live_timelines().all, this);
}

void Timeline::drain_all_at_exit() {
  const std::scoped_lock lock(live_timelines().mutex);
  for (Timeline* timeline : live_timelines().all) timeline->wait(timeline->submitted_);
  note_process_exit();
}

Ticket Timeline::submit(VkCommandBuffer commands) {
  const std::scoped_lock lock(queue_mutex_);
  const Ticket ticket = submitted_ + 1;
  VkSemaphore semaphore = semaphore_.get();
  const VkTimelineSemaphoreSubmitInfo values{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             .signalSemaphoreValueCount = 1,
                                             .pSignalSemaphoreValues = &ticket};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &semaphore};
  check(device_.api().vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "submitting work to the Vulkan device");
  submitted_ = ticket;
  return ticket;
}

bool Timeline::reached(Ticket ticket) {
  if (known_reached_ >= ticket) return true;
  Ticket current = 0;
  const VkResult result = device_.api().vkGetSemaphoreCounterValue(device_.handle(), semaphore_.get(), &current);
  // Some drivers release the waiters of a lost device by setting the largest value. That is for `wait` to report.
  if (result != VK_SUCCESS || current == std::numeric_limits<Ticket>::max()) return true;
  note_reached(current);
  return current >= ticket;
}

VkResult Timeline::wait(Ticket ticket) {
  if (known_reached_ >= ticket) return VK_SUCCESS;
  VkSemaphore semaphore = semaphore_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &semaphore,
                                 .pValues = &ticket};
  VkResult result = VK_TIMEOUT;
  while (result == VK_TIMEOUT) {
    result = device_.api().vkWaitSemaphores(device_.handle(), &info, std::numeric_limits<std::uint64_t>::max());
  }
  if (result == VK_SUCCESS) note_reached(ticket);
  return result;
}

void Timeline::note_reached(Ticket ticket) {
  Ticket known = known_reached_;
  while (known < ticket && !known_reached_.compare_exchange_weak(known, ticket)) {
  }
}

}  // namespace sinter::vulkan
