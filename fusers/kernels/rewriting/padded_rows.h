// Reading and writing values whose rows are padded in memory, so that each starts where Hopper's copy engine can read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>

#include "fusers/kernels/lowering/scalar_program.h"

namespace sinter {

/// Whether a value of this type has rows that the copy engine could read only if they were padded.
bool has_unaligned_rows(const Node& node);
/// Its size with each row padded. The padding is never read or written.
std::int64_t padded_bytes(const Node& node);

/// The program of `segment` for when those of its inputs and outputs that are in `padded` are stored that way. Empty if
/// it would need a division to find a row.
std::optional<ScalarProgram> pad_rows(const ScalarProgram& program, const Graph& graph, const Segment& segment,
                                      const std::set<NodeId>& padded);

/// As `generate_variant`, for that program. Null if there is none.
std::unique_ptr<Operation> generate_with_padded_rows(const Graph& graph, const Segment& segment,
                                                     const DeviceProperties& device, int variant,
                                                     const std::set<NodeId>& padded);

}  // namespace sinter
