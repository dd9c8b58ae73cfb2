// A kernel description as text to read.
#pragma once

#include <string>

#include "ir/kernel.h"

namespace sinter {

/// The schedule and the grid, then a line for each expression that a store needs, then the stores.
std::string kernel_text(const KernelDescription& kernel);

}  // namespace sinter
