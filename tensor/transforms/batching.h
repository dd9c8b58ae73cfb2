// Recording a tape once for a whole batch of arguments.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/tape.h"

namespace sinter {

/// The outputs for each of `size` members, along a new first axis. An argument that `is_batched` has such an axis, and
/// any other serves all members.
Tensors replay_batched(const Tape& tape, std::span<const Tensor> arguments, const std::vector<bool>& is_batched,
                       std::int64_t size);

}  // namespace sinter
