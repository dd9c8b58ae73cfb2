// Turning a few bits of a word into an f32, which is most of the work of a quantized kernel.
#pragma once

#include "codegen/val.h"
#include "ir/kernel.h"

namespace sinter::codegen {

/// The `ExprKind::kField` of a u32.
Val read_field(const Val& word, const Val& first_bit, BitField field);
/// The same with no conversion, which has a quarter of a GPU's usual rate or less, and mostly with no shift.
Val read_field(const Val& word, int first_bit, BitField field);

}  // namespace sinter::codegen
