// The providers that come with Sinter.
#pragma once

#include <memory>
#include <vector>

#include "sinter/provider.h"

namespace sinter {

/// `elementwise`, `matmul`, `reduce` and `reduce_broadcasted`, in the order in which they are registered.
std::vector<std::shared_ptr<const Provider>> builtin_providers();

}  // namespace sinter
