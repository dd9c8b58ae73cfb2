// A device's memory. Kernels know it by address and copies by buffer, so this also maps the one to the other.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "runtime/backend.h"
#include "runtime/vulkan/free_ranges.h"
#include "runtime/vulkan/logical_device.h"

namespace sinter::vulkan {

/// An address as a copy command names it.
struct BufferOffset {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize offset = 0;
};

/// Drivers allocate slowly and may allow only 4,096 allocations, so small requests share blocks. It may be used from
/// any thread.
class Memory {
 public:
  explicit Memory(const LogicalDevice& device) : device_(device) {}

  /// Device-local memory, or nothing if there is no room. Throws `kOutOfMemory` if the request would fit the device but
  /// is over the driver's limit for one allocation.
  std::optional<Address> allocate(std::int64_t bytes);
  /// Coherent host memory that the device can reach. Throws `kOutOfMemory` if there is no room.
  MappedMemory allocate_mapped(std::int64_t bytes);
  /// Takes an address from either of the two.
  void free(Address address);

  /// Throws `kInternal` unless the bytes lie within one block.
  BufferOffset locate(Address address, std::uint64_t bytes);

 private:
  enum class Placement : std::uint8_t { kDevice, kHost };

  /// One allocation of the driver's, with one buffer over all of it.
  struct Block {
    Owned<VkDeviceMemory> memory;
    Owned<VkBuffer> buffer;
    /// Of the buffer's first byte. The usable part starts at the next multiple of `kBufferAlignment`.
    VkDeviceAddress buffer_address = 0;
    std::uint64_t usable_bytes = 0;
    FreeRanges free;
  };
  /// By the address at which the usable part starts.
  using Blocks = std::map<std::uint64_t, Block>;

  /// Returns the end of `blocks_` if there is no room. None of the new block is marked as free.
  Blocks::iterator add_block(std::uint64_t usable_bytes, Placement placement);
  [[nodiscard]] std::uint32_t choose_type(std::uint32_t allowed_types, Placement placement) const;
  std::optional<std::uint64_t> take_device_range(std::uint64_t bytes);

  const LogicalDevice& device_;
  std::mutex mutex_;
  Blocks blocks_;
  std::unordered_map<std::uint64_t, std::uint64_t> sizes_by_address_;
};

}  // namespace sinter::vulkan
