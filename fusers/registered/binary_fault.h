// Mistakes in a user's binary that a driver would crash on, or would not explain.
#pragma once

#include <string_view>

#include "sinter/kernel_binary.h"

namespace sinter {

/// Why a built-in backend could not launch the binary, or null. This is no validator: the code is still trusted.
const char* binary_fault(const KernelBinary& binary, std::string_view backend);

}  // namespace sinter
