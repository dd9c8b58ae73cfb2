#include "fusers/kernels/cooperative_tiles.h"

#include <cstdio>
#include <cstdlib>

#include "fusers/kernels/gpu_sizing.h"
#include "fusers/kernels/scheduling.h"
#include "ir/binary.h"

namespace sinter {

bool suits_cooperative_matrices(const KernelDraft& draft, const DeviceProperties& device) {
  const KernelDescription& kernel = draft.kernel;
  if (getenv("COOP_OFF")) return false;
  return cooperative_shape(device.target, kernel.exprs[kernel.product()].dtype) && kernel.products().size() == 1;
}

void lay_out_cooperative_tile(KernelDraft& draft, const DeviceProperties&) {
  KernelDescription& kernel = draft.kernel;
  MatmulTile& tile = kernel.tile;
  kernel.schedule = Schedule::kCooperative;
  sscanf(getenv("COOP") ? getenv("COOP") : "64,64,32,2,128,0", "%d,%d,%d,%d,%d,%d", &tile.rows, &tile.columns,
         &tile.depth, &tile.stages, &kernel.threads.along_elements, &kernel.kept_length);
}

}  // namespace sinter
