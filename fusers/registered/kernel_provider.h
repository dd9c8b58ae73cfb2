// The provider through which the registered kernels bid.
#pragma once

#include <memory>

#include "fusers/registered/kernel_registry.h"
#include "sinter/provider.h"

namespace sinter {

/// It answers to `kKernelProvider`, and offers each op to the kernel that costs least. `registry` must outlive it.
std::shared_ptr<const Provider> make_kernel_provider(const KernelRegistry& registry, bool optional_kernels);

}  // namespace sinter
