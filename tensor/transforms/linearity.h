// Whether a backward rule can be transposed into a forward one.
#pragma once

#include <span>

#include "tensor/tape.h"

namespace sinter {

/// Throws `kUnsupported` unless each output of `rule` that has a tangent is linear in its arguments, the cotangents.
void check_linear(const Tape& rule, std::span<const Tensor> tangents, const Origin& origin);

}  // namespace sinter
