// Laying out a GPU's row kernel, so that each element is read once whatever the length of a row.
#pragma once

#include <cstdint>
#include <span>

#include "fusers/kernels/scheduling/vectorization.h"

namespace sinter {

/// The vectors that a thread should reduce by itself before it is worth adding threads, or parts, along the reduction.
inline constexpr int kSerialVectors = 16;
/// Fewer neighbouring threads than this would not use the sectors that they load.
inline constexpr int kFewestNeighbours = 4;

/// Whether a workgroup should take many rows in turn, so as to do once a reduction that is the same for all.
bool takes_rows_in_turn(const KernelDraft& draft, const DeviceProperties& device);
/// Sets the whole schedule of such a kernel, or of one that sums columns.
void schedule_rows_in_turn(KernelDraft& draft, std::span<const Access> accesses, const DeviceProperties& device);

/// Sets the vectors and the threads of any other.
void lay_out_rows(KernelDraft& draft, std::span<const Access> accesses, const DeviceProperties& device);

}  // namespace sinter
