// Copying a large matmul's operands to where Hopper's copy engine can read them.
#pragma once

#include <cstdint>
#include <vector>

#include "fusers/kernels/draft.h"
#include "sinter/device.h"

namespace sinter {

/// The distance between padded lines of this length, in elements. They start where the copy engine's own lines do, so
/// that each of those is one line of the cache.
std::int64_t padded_pitch(std::int64_t length);

/// Finds the operands that are stored in f16 or bf16 but not in aligned lines, such as the logits of a vocabulary of
/// odd size. If the product gains by it, `program` is made to read copies of them in scratch, whose lines are padded,
/// and the programs that make those are returned. `draft` is that of `program`.
std::vector<ScalarProgram> align_operands(ScalarProgram& program, const KernelDraft& draft,
                                          const DeviceProperties& device);

}  // namespace sinter
