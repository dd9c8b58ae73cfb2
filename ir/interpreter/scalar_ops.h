// What the elementwise primitives do to one element.
#pragma once

#include <array>
#include <cstdint>

#include "sinter/dtype.h"
#include "sinter/op.h"

namespace sinter {

/// The bits of the result, of dtype `result`. `operand` is the dtype of the op's first operand.
std::uint64_t apply_to_element(Op op, DType result, DType operand, const std::array<std::uint64_t, 3>& bits);

}  // namespace sinter
