// Shorter forms of math functions, for results that are rounded to f16 or bf16. They are within 2^-14 of the true
// value, an eighth of an f16's rounding, and have the same special values and the same range as the full ones.
#pragma once

#include "codegen/val.h"

namespace sinter::codegen::math {

Val rough_exp(const Val& x);
Val rough_sigmoid(const Val& x);
Val rough_erfc(const Val& x);

}  // namespace sinter::codegen::math
