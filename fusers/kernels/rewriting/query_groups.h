// Grouped-query attention in decoding: heads that read the same keys and values become rows of one matrix, so that a
// workgroup fetches those once for all of them.
#pragma once

#include <optional>

#include "fusers/kernels/lowering/scalar_program.h"

namespace sinter {

/// The attention on a grid with a smaller batch and more rows, if it has few queries and neighbours in its batch share
/// their keys and values.
std::optional<ScalarProgram> group_queries(const ScalarProgram& program);

}  // namespace sinter
