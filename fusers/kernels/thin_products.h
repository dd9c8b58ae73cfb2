// A matmul with very few rows or columns is bound by reading its large operand, which a reduction does best.
#pragma once

#include <optional>

#include "fusers/kernels/draft.h"
#include "sinter/device.h"

namespace sinter {

/// The program as a sum of products for each result, if it is such a matmul on a GPU. `draft` is the program's.
std::optional<ScalarProgram> thin_product_as_reduction(const ScalarProgram& program, const KernelDraft& draft,
                                                       const DeviceProperties& device);

}  // namespace sinter
