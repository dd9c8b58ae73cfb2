// Turning a few bits of a word into a number, which is most of the work of a quantized kernel.
#pragma once

#include "codegen/val.h"
#include "ir/kernel.h"
#include "sinter/device.h"

namespace sinter::codegen {

/// The `ExprKind::kField` of a u32.
Val read_field(const Val& word, const Val& first_bit, BitField field);
/// The same in fewer instructions, which depend on the target.
Val read_field(const Val& word, int first_bit, BitField field, const Target& target);

/// The `ExprKind::kByteDot` of two values with the same lanes.
Val dot_bytes(const Val& small, const Val& signed_bytes);

}  // namespace sinter::codegen
