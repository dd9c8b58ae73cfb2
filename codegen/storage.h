// Between a dtype as it is stored and the type that it is computed in.
#pragma once

#include "codegen/val.h"
#include "sinter/dtype.h"

namespace sinter::codegen {

/// Small integers are computed in 32 bits, and f16 and bf16 in f32.
Type compute_type(DType dtype);
/// The type that carries an element's stored bits, with zeros above them.
inline Type bits_type(DType dtype) { return item_size(dtype) == 8 ? Type::kU64 : Type::kU32; }

Val from_bits(const Val& bits, DType dtype);
/// Rounds to nearest even, or wraps.
Val to_bits(const Val& value, DType dtype);
/// The value as it would be after a store and a load.
Val round_to(const Val& value, DType dtype);

}  // namespace sinter::codegen
