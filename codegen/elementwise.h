// What each elementwise op computes, for every target.
#pragma once

#include <cstdint>

#include "codegen/val.h"
#include "sinter/dtype.h"
#include "sinter/op.h"

namespace sinter::codegen {

/// Applies an op whose result has `dtype` and whose last operand has `operand_dtype`. Integer results are wrapped to
/// their dtype; f16 and bf16 results are left in f32.
Val apply(Op op, DType dtype, DType operand_dtype, const Vals& operands);

enum class Extreme : std::uint8_t { kLeast, kGreatest };
/// IEEE 754's minimum or maximum of two or more values: a NaN wins, and -0 is less than 0.
Val extreme(Extreme which, const Vals& values);

}  // namespace sinter::codegen
