// `borrow` and `lend` on behalf of another public call, whose name their errors then carry.
#pragma once

#include "sinter/borrow.h"
#include "tensor/ops/call.h"

namespace sinter {

Tensor borrow(const Call& call, const StridedMemory& memory, Release release);
LentMemory lend(const Call& call, const Tensor& x);

}  // namespace sinter
