// Allocating blocks from the driver, and ranges from the blocks.
#include "runtime/vulkan/memory.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/alignment.h"
#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

/// A request over a quarter of this gets a block of its own, so 4,096 allocations hold at least 64 GiB. The block and
/// its padding come to a whole number of the 2 MiB pages that GPUs use.
constexpr std::uint64_t kSharedBlockBytes = (std::uint64_t{64} << 20) - kBufferAlignment;

std::uint64_t padded(std::int64_t bytes) { return align_to(std::max<std::int64_t>(bytes, 1), kBufferAlignment); }

}  // namespace

std::optional<Address> Memory::allocate(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const std::optional<std::uint64_t> start = take_device_range(padded(bytes));
  if (!start) return std::nullopt;
  sizes_by_address_[*start] = padded(bytes);
  return Address{*start};
}

std::optional<std::uint64_t> Memory::take_device_range(std::uint64_t bytes) {
  if (bytes <= kSharedBlockBytes / 4) {
    for (auto& entry : blocks_) {
      if (const auto start = entry.second.free.take(bytes)) return start;
    }
    if (const auto shared = add_block(kSharedBlockBytes, Placement::kDevice); shared != blocks_.end()) {
      shared->second.free.give(shared->first + bytes, kSharedBlockBytes - bytes);
      return shared->first;
    }
  }
  const auto own = add_block(bytes, Placement::kDevice);
  if (own == blocks_.end()) return std::nullopt;
  return own->first;
}

MappedMemory Memory::allocate_mapped(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto added = add_block(padded(bytes), Placement::kHost);
  if (added == blocks_.end()) {
    throw Error(ErrorCode::kOutOfMemory, absl::StrCat("no room for ", bytes, " bytes of host-visible Vulkan memory"));
  }
  const auto& [start, block] = *added;
  sizes_by_address_[start] = padded(bytes);
  void* host = nullptr;
  check(device_.api().vkMapMemory(device_.handle(), block.memory.get(), 0, VK_WHOLE_SIZE, 0, &host), "mapping memory");
  return {.host = static_cast<std::byte*>(host) + (start - block.buffer_address), .device = {start}};
}

void Memory::free(Address address) {
  const std::scoped_lock lock(mutex_);
  const auto size = sizes_by_address_.extract(address.value);
  if (size.empty()) return;
  const auto block = std::prev(blocks_.upper_bound(address.value));
  if (block->second.free.give(address.value, size.mapped()) == block->second.usable_bytes) blocks_.erase(block);
}

BufferOffset Memory::locate(Address address, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (const auto next = blocks_.upper_bound(address.value); next != blocks_.begin()) {
    const auto& [start, block] = *std::prev(next);
    if (address.value - start + bytes <= block.usable_bytes) {
      return {.buffer = block.buffer.get(), .offset = address.value - block.buffer_address};
    }
  }
  throw Error(ErrorCode::kInternal, absl::StrCat("a copy of ", bytes, " bytes at 0x", absl::Hex(address.value),
                                                 " is outside the Vulkan device's allocations"));
}

std::uint32_t Memory::choose_type(std::uint32_t allowed_types, Placement placement) const {
  constexpr VkMemoryPropertyFlags kCoherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  // The host reads uncached memory very slowly.
  const std::vector<VkMemoryPropertyFlags> wishes =
      placement == Placement::kHost
          ? std::vector<VkMemoryPropertyFlags>{kCoherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kCoherent}
          : std::vector<VkMemoryPropertyFlags>{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  const VkPhysicalDeviceMemoryProperties& memory = device_.adapter().memory;
  for (const VkMemoryPropertyFlags wish : wishes) {
    // Drivers list types so that the first match has no needless property, such as being in the small mappable heap.
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed_types >> type & 1U) && (memory.memoryTypes[type].propertyFlags & wish) == wish) return type;
    }
  }
  throw Error(ErrorCode::kDeviceFailure, "the Vulkan device has no suitable type of memory");
}

Memory::Blocks::iterator Memory::add_block(std::uint64_t usable_bytes, Placement placement) {
  const Adapter& adapter = device_.adapter();
  const VolkDeviceTable& api = device_.api();
  const auto heap_bytes = [&](std::uint32_t type) {
    return adapter.memory.memoryHeaps[adapter.memory.memoryTypes[type].heapIndex].size;
  };
  const std::uint64_t bytes = usable_bytes + kBufferAlignment;
  if (bytes > heap_bytes(choose_type(~0U, placement)) || blocks_.size() >= adapter.max_allocations) {
    return blocks_.end();
  }
  const std::int64_t most_bytes = adapter.properties.max_allocation_bytes;
  if (std::cmp_greater(bytes, most_bytes)) {
    throw Error(ErrorCode::kOutOfMemory,
                absl::StrCat("a buffer of ", usable_bytes, " bytes is needed, and the Vulkan driver of ",
                             adapter.properties.name, " allows ", most_bytes - kBufferAlignment));
  }

  Block block{.usable_bytes = usable_bytes};
  const VkBufferCreateInfo buffer_info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .size = bytes,
                                       .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                                VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                                VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  block.buffer = device_.create(api.vkCreateBuffer, api.vkDestroyBuffer, buffer_info, "creating a Vulkan buffer");
  VkMemoryRequirements needs;
  api.vkGetBufferMemoryRequirements(device_.handle(), block.buffer.get(), &needs);

  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo memory_info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                         .pNext = &flags,
                                         .allocationSize = needs.size,
                                         .memoryTypeIndex = choose_type(needs.memoryTypeBits, placement)};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  const VkResult result = api.vkAllocateMemory(device_.handle(), &memory_info, nullptr, &memory);
  if (is_out_of_memory(result)) return blocks_.end();
  check(result, "allocating Vulkan memory");
  block.memory = device_.own(memory, api.vkFreeMemory);
  check(api.vkBindBufferMemory(device_.handle(), block.buffer.get(), memory, 0), "binding Vulkan memory");

  const VkBufferDeviceAddressInfo address_info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                               .buffer = block.buffer.get()};
  block.buffer_address = api.vkGetBufferDeviceAddress(device_.handle(), &address_info);
  const std::uint64_t start = align_to(block.buffer_address, kBufferAlignment);
  return blocks_.emplace(start, std::move(block)).first;
}

}  // namespace sinter::vulkan
