// The tile of a matmul that uses Vulkan's cooperative matrices.
#pragma once

#include "fusers/kernels/draft.h"
#include "sinter/device.h"

namespace sinter {

/// Whether the device has cooperative matrices for this matmul.
bool suits_cooperative_matrices(const KernelDraft& draft, const DeviceProperties& device);

/// Sets the schedule, the tile's extents, and the threads, to those of candidate `draft.variant`.
void lay_out_cooperative_tile(KernelDraft& draft, const DeviceProperties& device);

}  // namespace sinter
