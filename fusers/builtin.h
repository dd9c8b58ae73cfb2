// The providers that come with Sinter.
#pragma once

#include <memory>
#include <vector>

#include "sinter/kernel.h"
#include "sinter/provider.h"

namespace sinter {

/// In the order of their registering.
std::vector<std::shared_ptr<const Provider>> builtin_providers();
/// The kernels that are registered to begin with.
std::vector<Kernel> builtin_kernels();

}  // namespace sinter
