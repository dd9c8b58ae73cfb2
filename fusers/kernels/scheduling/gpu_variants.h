// The candidates that tuning times on a GPU: the neighbours of what scheduling has chosen. Each function counts them,
// and takes the one that the draft asks for.
#pragma once

#include "fusers/kernels/draft.h"
#include "sinter/device.h"

namespace sinter {

/// Tiles of half or twice the rows or columns, and deeper ones.
void vary_plain_tile(KernelDraft& draft, const DeviceProperties& device, bool wide_elements);
/// The other tiles for mma.sync, and rings of other lengths that fit in `stage_bytes`.
void vary_tensor_core_tile(KernelDraft& draft, int fewest_stages, int stage_bytes);
/// More or fewer vectors for each thread, and threads for each workgroup.
void vary_loop(KernelDraft& draft, const DeviceProperties& device);
/// Gives `usual`, or up to four times more or fewer threads within the limits. All are powers of two.
int vary_threads(KernelDraft& draft, int usual, int least, int most);

}  // namespace sinter
