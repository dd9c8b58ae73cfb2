// Creating pipelines and recording dispatches.
#include "runtime/vulkan/kernel.h"

#include <cstring>
#include <vector>

#include "runtime/vulkan/pipeline_cache.h"
#include "sinter/error.h"

namespace sinter::vulkan {
namespace {

constexpr std::uint32_t kSpirvMagic = 0x07230203;

std::uint32_t divide_rounding_up(std::uint32_t count, std::uint32_t divisor) { return (count - 1) / divisor + 1; }

Owned<VkShaderModule> create_module(const LogicalDevice& device, const KernelBinary& binary) {
  const ByteView spirv = split_code(binary.code).spirv;
  std::vector<std::uint32_t> words(spirv.size() / sizeof(std::uint32_t));
  const std::size_t bytes = words.size() * sizeof(std::uint32_t);
  if (bytes > 0) std::memcpy(words.data(), spirv.data(), bytes);
  if (words.empty() || bytes != spirv.size() || words.front() != kSpirvMagic) {
    throw Error(ErrorCode::kDeviceFailure, "the code of kernel " + binary.name + " is not SPIR-V");
  }
  const VkShaderModuleCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = bytes, .pCode = words.data()};
  return device.create(device.api().vkCreateShaderModule, device.api().vkDestroyShaderModule, info,
                       "loading kernel " + binary.name);
}

}  // namespace

Grid fold_grid(std::uint32_t groups, const Grid& limits) {
  const std::uint32_t rows = divide_rounding_up(groups, limits[0]);
  const std::uint32_t z = divide_rounding_up(rows, limits[1]);
  const std::uint32_t y = divide_rounding_up(rows, z);
  return {divide_rounding_up(groups, y * z), y, z};
}

Owned<VkPipelineLayout> create_kernel_layout(const LogicalDevice& device) {
  const VkPushConstantRange range{
      .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
      .size = static_cast<std::uint32_t>(device.adapter().properties.target.inline_argument_bytes)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  return device.create(device.api().vkCreatePipelineLayout, device.api().vkDestroyPipelineLayout, info,
                       "creating a pipeline layout");
}

PipelineKernel::PipelineKernel(const LogicalDevice& device, VkPipelineLayout layout, const KernelBinary& binary,
                               VkPipelineCache cache)
    : device_(device), layout_(layout) {
  const Owned<VkShaderModule> module = create_module(device, binary);
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module.get(),
                                             .pName = binary.name.c_str()},
                                   .layout = layout};
  const std::uint32_t subgroup_size = device.adapter().properties.target.subgroup_size;
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size_request{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = subgroup_size};
  if (subgroup_size > 1 && binary.workgroup_size % subgroup_size == 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (device.adapter().must_request_subgroup_size) info.stage.pNext = &size_request;
  }
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(device.api().vkCreateComputePipelines(device.handle(), cache, 1, &info, nullptr, &pipeline),
        "compiling kernel " + binary.name);
  pipeline_ = device.own(pipeline, device.api().vkDestroyPipeline);
}

void PipelineKernel::record(VkCommandBuffer commands, std::uint32_t groups, ByteView push_constants) const {
  const VolkDeviceTable& api = device_.api();
  api.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_.get());
  if (!push_constants.empty()) {
    api.vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, push_constants.size(),
                           push_constants.data());
  }
  const auto [x, y, z] = fold_grid(groups, device_.adapter().max_grid);
  api.vkCmdDispatch(commands, x, y, z);
}

}  // namespace sinter::vulkan
