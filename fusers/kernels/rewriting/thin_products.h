// A matmul with very few rows or columns is bound by reading its large operand, which a reduction does best.
#pragma once

#include <cstdint>
#include <optional>

#include "fusers/kernels/draft.h"
#include "sinter/device.h"

namespace sinter {

/// The most rows or columns of such a matmul; 0 on the CPU. With more than one, the large operand must be contiguous
/// along the depth.
std::int64_t most_thin_lines(DType dtype, const DeviceProperties& device);

/// The program as a sum of products for each result, if it is such a matmul on a GPU. `draft` is the program's.
std::optional<ScalarProgram> thin_product_as_reduction(const ScalarProgram& program, const KernelDraft& draft,
                                                       const DeviceProperties& device);

}  // namespace sinter
