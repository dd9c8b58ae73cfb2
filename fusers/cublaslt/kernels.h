// cuBLASLt's matrix product, as entries of the kernel registry.
#pragma once

#include <vector>

#include "sinter/kernel.h"

namespace sinter {

/// One for each floating dtype, all named "cublaslt". Making them loads nothing.
std::vector<Kernel> cublaslt_kernels();

}  // namespace sinter
