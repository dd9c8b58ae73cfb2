// Reverse mode: from the cotangents of a tape's outputs to those of its arguments.
#pragma once

#include <span>
#include <vector>

#include "tensor/tape.h"

namespace sinter {

/// `values` are those of a replay with so many `repetitions`. A cotangent is undefined where it is zero, and for each
/// argument that is not `wanted`.
Tensors pull_back(const Tape& tape, Tensors values, const std::vector<bool>& wanted, std::span<const Tensor> cotangents,
                  int repetitions = 0);

/// The same for all the arguments, with zeros recorded.
Tensors gradients(const Tape& tape, Tensors values, std::span<const Tensor> cotangents, const Origin& origin);

}  // namespace sinter
