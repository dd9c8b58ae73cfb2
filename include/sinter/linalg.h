// Linear algebra.
#pragma once

#include "sinter/tensor.h"

namespace sinter {

/// The matrix product over the last two axes; the others broadcast. A left operand of one axis is a row and a right one
/// a column, and the result drops the axis so added. Floats accumulate in f32 or wider, and integers wrap.
SINTER_API Tensor matmul(Tensor a, Tensor b, Location location = Location::current());

}  // namespace sinter
