// What each elementwise op computes, for every target.
#pragma once

#include "codegen/val.h"
#include "sinter/dtype.h"
#include "sinter/op.h"

namespace sinter::codegen {

/// Applies an op whose result has `dtype` and whose last operand has `operand_dtype`. Integer results are wrapped to
/// their dtype; f16 and bf16 results are left in f32.
Val apply(Op op, DType dtype, DType operand_dtype, const Vals& operands);

/// IEEE 754's maximum and minimum: a NaN wins, and -0 is less than 0.
Val maximum(const Val& a, const Val& b);
Val minimum(const Val& a, const Val& b);

}  // namespace sinter::codegen
