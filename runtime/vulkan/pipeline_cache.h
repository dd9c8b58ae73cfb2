// Carrying what the driver made of a kernel along with its SPIR-V, so that a later process need not compile it.
#pragma once

#include "runtime/vulkan/logical_device.h"
#include "sinter/operation.h"

namespace sinter::vulkan {

/// The parts of a kernel's code. `cache` is empty unless it has been through `append_cache`.
struct KernelCode {
  ByteView spirv;
  ByteView cache;
};

KernelCode split_code(ByteView code);

/// A cache that starts with `data`. A driver ignores the data of another device or version.
Owned<VkPipelineCache> create_pipeline_cache(const LogicalDevice& device, ByteView data);

/// Appends the cache's data, its length and a mark to the SPIR-V.
void append_cache(Bytes& spirv, const LogicalDevice& device, VkPipelineCache cache);

}  // namespace sinter::vulkan
