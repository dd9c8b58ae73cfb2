#include "runtime/vulkan/argument_slots.h"

#include "absl/strings/str_cat.h"
#include "sinter/error.h"

namespace sinter::vulkan {

ArgumentSlots::~ArgumentSlots() {
  if (first_) memory_.free(*first_);
}

ByteView ArgumentSlots::send(VkCommandBuffer commands, ByteView arguments) {
  const std::int64_t slot_bytes = device_.adapter().properties.max_argument_bytes;
  if (std::ssize(arguments) > slot_bytes) {
    throw Error(ErrorCode::kUnsupported,
                absl::StrCat("a kernel has ", arguments.size(), " bytes of arguments, and may have ", slot_bytes));
  }
  if (!first_) first_ = memory_.allocate(2 * slot_bytes);
  if (!first_) throw Error(ErrorCode::kOutOfMemory, "the Vulkan device has no room for kernel arguments");
  last_used_ = {first_->value + (last_used_.value == first_->value ? slot_bytes : 0)};
  const BufferOffset to = memory_.locate(last_used_, arguments.size());
  device_.api().vkCmdUpdateBuffer(commands, to.buffer, to.offset, arguments.size(), arguments.data());
  return std::as_bytes(std::span(&last_used_.value, 1));
}

}  // namespace sinter::vulkan
