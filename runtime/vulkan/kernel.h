// From SPIR-V to a pipeline, and the commands that run it.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/backend.h"
#include "runtime/vulkan/logical_device.h"

namespace sinter::vulkan {

/// Workgroup counts along x, y and z.
using Grid = std::array<std::uint32_t, 3>;

/// A grid within `limits` that has at least `groups` workgroups, and few to spare.
Grid fold_grid(std::uint32_t groups, const Grid& limits);

/// The layout that all kernels share: push constants and nothing else.
Owned<VkPipelineLayout> create_kernel_layout(const LogicalDevice& device);

/// A compute pipeline.
class PipelineKernel final : public LoadedKernel {
 public:
  /// `device` and `layout` must outlive the kernel. `cache` may be null.
  PipelineKernel(const LogicalDevice& device, VkPipelineLayout layout, const KernelBinary& binary,
                 VkPipelineCache cache);

  /// Records one dispatch, with no barrier.
  void record(VkCommandBuffer commands, std::uint32_t groups, ByteView push_constants) const;

 private:
  const LogicalDevice& device_;
  VkPipelineLayout layout_;
  Owned<VkPipeline> pipeline_;
};

}  // namespace sinter::vulkan
