// GPU loops whose memory plain vectors do not fit: transposes, stencils, strided and repeated reads.
//
// Each thread takes a small block of elements, along the innermost axis and one other. The program is written out for
// each of them with exact shapes, so neighbours share their loads and index arithmetic, tests for padding remain only
// at a block's edges, and accesses merge into wide ones in whichever direction memory runs.
#pragma once

#include <optional>

#include "fusers/kernels/draft.h"

namespace sinter {

/// The loop over the best block, unless one element to a thread is better. `draft` is that of `program`.
std::optional<KernelDraft> block_loop(const ScalarProgram& program, const KernelDraft& draft,
                                      const DeviceProperties& device);

}  // namespace sinter
