// Recording each primitive by itself, which no public op does for all of them.
#pragma once

#include <vector>

#include "conformance/operands.h"

namespace sinter::conformance {

/// The results, still pending, of the op in each of its forms. Those that the trial's shape does not suit, or that are
/// beyond the device's limits, are left out.
std::vector<Tensor> record_cases(Op op, DType dtype, Operands& operands);

/// A take or a scatter along the trial's axis, at `indices`. It is undefined if it is beyond the device's limits.
Tensor record_indexing(Op op, DType dtype, Operands& operands, const Values& indices);

}  // namespace sinter::conformance
