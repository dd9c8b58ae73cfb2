// Argument blocks that are too large for push constants.
#pragma once

#include <optional>

#include "runtime/vulkan/logical_device.h"
#include "runtime/vulkan/memory.h"

namespace sinter::vulkan {

/// Device-local memory for one queue's blocks. Two slots take turns, so a write needs no barrier after the last
/// dispatch, which can only be reading the other one.
class ArgumentSlots {
 public:
  ArgumentSlots(const LogicalDevice& device, Memory& memory) : device_(device), memory_(memory) {}
  ArgumentSlots(const ArgumentSlots&) = delete;
  ArgumentSlots& operator=(const ArgumentSlots&) = delete;
  /// No work that uses them may be pending.
  ~ArgumentSlots();

  [[nodiscard]] bool are_needed_for(ByteView arguments) const {
    return std::ssize(arguments) > device_.adapter().properties.target.inline_argument_bytes;
  }
  /// Records a command that holds the block and writes it to a slot. Returns the push constants for its kernel, which
  /// last until the next call.
  ByteView send(VkCommandBuffer commands, ByteView arguments);

 private:
  const LogicalDevice& device_;
  Memory& memory_;
  std::optional<Address> first_;
  Address last_used_;
};

}  // namespace sinter::vulkan
