// Vulkan: a GPU whose matrix unit, if it has one, is its cooperative matrices.
#pragma once

#include <memory>

#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

std::unique_ptr<GpuBuilder> make_vulkan_builder(const Target& target, const Signature& signature);

}  // namespace sinter::codegen
