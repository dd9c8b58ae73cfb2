// Finding which elements of a function's result can depend on which of an argument.
#pragma once

#include "tensor/tape.h"
#include "tensor/transforms/pattern.h"

namespace sinter {

/// A row for each element of the tape's first output, and a column for each of its last argument, which has fewer than
/// 2^31. It holds for any arguments. It reads those captures that are indices, conditions or factors.
Pattern find_pattern(const Tape& tape);

}  // namespace sinter
