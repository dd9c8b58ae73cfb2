#include "runtime/vulkan/pipeline_cache.h"

#include <cstdint>
#include <cstring>

namespace sinter::vulkan {
namespace {

struct Trailer {
  std::uint64_t cache_bytes = 0;
  /// No module ends like this: its last instruction is OpFunctionEnd.
  std::uint64_t mark = 0x4548'4341'4350'4b56;
};

}  // namespace

KernelCode split_code(ByteView code) {
  if (code.size() < sizeof(Trailer)) return {code};
  Trailer trailer;
  const ByteView rest = code.first(code.size() - sizeof trailer);
  std::memcpy(&trailer, rest.data() + rest.size(), sizeof trailer);
  if (trailer.mark != Trailer().mark || trailer.cache_bytes > rest.size()) return {code};
  return {rest.first(rest.size() - trailer.cache_bytes), rest.last(trailer.cache_bytes)};
}

Owned<VkPipelineCache> create_pipeline_cache(const LogicalDevice& device, ByteView data) {
  const Bytes aligned(data.begin(), data.end());
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = aligned.size(),
                                       .pInitialData = aligned.data()};
  return device.create(device.api().vkCreatePipelineCache, device.api().vkDestroyPipelineCache, info,
                       "creating a pipeline cache");
}

void append_cache(Bytes& spirv, const LogicalDevice& device, VkPipelineCache cache) {
  std::size_t size = 0;
  check(device.api().vkGetPipelineCacheData(device.handle(), cache, &size, nullptr), "sizing a pipeline cache");
  Bytes data(size);
  check(device.api().vkGetPipelineCacheData(device.handle(), cache, &size, data.data()), "reading a pipeline cache");
  data.resize(size);
  const Trailer trailer{size};
  const ByteView end = std::as_bytes(std::span(&trailer, 1));
  spirv.insert(spirv.end(), data.begin(), data.end());
  spirv.insert(spirv.end(), end.begin(), end.end());
}

}  // namespace sinter::vulkan
