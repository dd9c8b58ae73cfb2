// Opening and closing a device.
#include "runtime/vulkan/logical_device.h"

#include <atomic>
#include <utility>

namespace sinter::vulkan {
namespace {

std::atomic<bool> exiting = false;

}  // namespace

bool process_is_exiting() { return exiting; }

void note_process_exit() { exiting = true; }

LogicalDevice::LogicalDevice(Adapter adapter) : adapter_(std::move(adapter)), handle_(create_device(adapter_)) {
  volkLoadDeviceTable(&api_, handle_);
}

LogicalDevice::~LogicalDevice() {
  if (!process_is_exiting()) api_.vkDestroyDevice(handle_, nullptr);
}

}  // namespace sinter::vulkan
