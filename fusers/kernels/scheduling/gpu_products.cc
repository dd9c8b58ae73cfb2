// Schedule parameters for a GPU's matmuls, but for Hopper's pipelined ones.
#include <algorithm>

#include "fusers/kernels/scheduling/cooperative_tiles.h"
#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/gpu_variants.h"
#include "fusers/kernels/scheduling/pipelined.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/scheduling/vectorization.h"

namespace sinter {
namespace {

// The fewest columns of each of several products. On tensor cores, a tile whose lines run along them needs more.
constexpr int kNarrowestSharedTile = 32;
// With fewer products than this, lavapipe takes longer to compile the largest tile than it saves by it.
constexpr std::int64_t kLongSoftwareProducts = std::int64_t{1} << 24;

// Four warps, so that two workgroups fit a multiprocessor and one's epilogue overlaps the other's products.
constexpr int kTensorCoreThreads = 128;
// Three stages of a 128x128 tile, which fit the shared memory of every sm_80 and later.
constexpr int kFewestStages = 3;
constexpr int kStageBudgetBytes = 96 << 10;
// On Hopper, a matmul this deep gains more from fetching less for a double tile than from overlapping its epilogue.
constexpr std::int64_t kDoubleTileDepth = 2048;
constexpr int kDoubleTileStages = 4;

// The columns of all the products in a tile.
int tile_width(const KernelDescription& kernel) {
  return kernel.tile.columns * static_cast<int>(kernel.products().size());
}

// The largest tile that still gives every multiprocessor work, and that is not mostly outside the matrix. Several
// products share the accumulators that one would have.
void fit_tile(KernelDraft& draft, const DeviceProperties& device, int smallest, int largest) {
  const KernelDescription& kernel = draft.kernel;
  MatmulTile& tile = draft.kernel.tile;
  const bool may_be_narrow = kernel.products().size() > 1 && tile.right.dim == Dim::kReduced;
  const int narrowest = may_be_narrow ? kNarrowestSharedTile : smallest;
  tile.rows = threads_for(draft.extent(Dim::kRow), smallest, largest);
  tile.columns = threads_for(draft.extent(Dim::kElement), narrowest, largest);
  while (tile_width(kernel) > largest && tile.columns > narrowest) tile.columns /= 2;
  while ((tile.rows * tile_width(kernel) > largest * largest ||
          tile_count(draft, tile.rows, tile.columns) < device.compute_units) &&
         tile.rows + tile.columns > smallest + narrowest) {
    (tile.rows >= tile.columns && tile.rows > smallest ? tile.rows : tile.columns) /= 2;
  }
}

void lay_out_plain_tile(KernelDraft& draft, const DeviceProperties& device, bool wide_elements) {
  KernelDescription& kernel = draft.kernel;
  kernel.schedule = Schedule::kMatmul;
  const std::int64_t results = draft.extent(Dim::kBatch) * draft.extent(Dim::kRow) * draft.extent(Dim::kElement);
  const bool compiling_dominates = device.is_software && results < kLongSoftwareProducts / draft.extent(Dim::kReduced);
  fit_tile(draft, device, 32, wide_elements || compiling_dominates ? 64 : 128);
  kernel.tile.depth = wide_elements || kernel.tile.rows + tile_width(kernel) > 128 ? 8 : 16;
  kernel.threads.along_elements = workgroup_size(device);
  vary_plain_tile(draft, device, wide_elements);
}

void lay_out_tensor_core_tile(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  MatmulTile& tile = kernel.tile;
  fit_tile(draft, device, 64, 128);
  tile.depth = 64;
  // A workgroup that has a multiprocessor to itself must cover the latency of its loads alone.
  const std::int64_t tiles = tile_count(draft, tile.rows, tile.columns);
  const bool is_alone = tiles <= std::int64_t{2} * device.compute_units;
  tile.stages = is_alone ? kStageBudgetBytes / ((tile.rows + tile_width(kernel)) * tile.depth * 2) : kFewestStages;
  tile.stages = static_cast<int>(
      std::clamp<std::int64_t>(ceil_divide(draft.extent(Dim::kReduced), tile.depth), kFewestStages, tile.stages));
  kernel.threads.along_elements = kTensorCoreThreads;
  kernel.schedule = Schedule::kTensorCore;
  if (device.target.architecture != "sm_90" || kernel.products().size() > 1) {
    vary_tensor_core_tile(draft, kFewestStages, kStageBudgetBytes);
    return;
  }

  kernel.schedule = Schedule::kWarpgroup;
  kernel.threads.along_elements = kTensorCoreThreads * tile.rows / 64;  // Four warps to each 64 rows.
  if (!is_alone && tile.rows + tile.columns == 256 && draft.extent(Dim::kReduced) >= kDoubleTileDepth) {
    const bool widens = tile_count(draft, 128, 256) <= tile_count(draft, 256, 128);
    (widens ? tile.columns : tile.rows) = 256;
    tile.stages = kDoubleTileStages;
  }
}

}  // namespace

void schedule_gpu_matmul(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  if (schedule_pipelined_matmul(draft, device, splitting)) return;
  KernelDescription& kernel = draft.kernel;
  const Expr& product = kernel.exprs[kernel.product()];
  const bool cooperative = suits_cooperative_matrices(draft, device);
  const bool tensor_cores = cooperative || (device.target.kind == DeviceKind::kCuda && is_half(product.dtype));
  const bool wide_elements = item_size(product.dtype) == 8;
  MatmulTile& tile = kernel.tile;
  const int widest = tensor_cores ? 8 : (wide_elements ? 2 : 4);
  const auto reading = [&](int side, Dim outer) {
    const std::vector<Access> loads = loads_of(draft, {&product.operands[side], 1});
    return whole_vectors(draft, loads, contiguous_dim(draft, loads, {Dim::kReduced, outer}), widest, device.target);
  };
  tile.left = reading(0, Dim::kRow);
  tile.right = reading(1, Dim::kElement);
  if (cooperative) {
    lay_out_cooperative_tile(draft, device);
  } else if (tensor_cores) {
    lay_out_tensor_core_tile(draft, device);
  } else {
    lay_out_plain_tile(draft, device, wide_elements);
  }

  const std::vector<Access> epilogue = accesses_of(draft);
  kernel.vector = epilogue_vectors(draft, device.target);
  // An epilogue that reads a whole matrix, such as a residual, has the latency of memory to cover.
  const std::int64_t results = draft.extent(Dim::kBatch) * draft.extent(Dim::kRow) * draft.extent(Dim::kElement);
  const auto streams = std::ranges::count_if(epilogue, [&](const Access& access) { return access.bytes >= results; });
  kernel.threads.unroll = tensor_cores && streams > std::ssize(kernel.stores) ? kMostUnroll : 2;
  kernel.groups = {tile_count(draft, tile.rows, tile.columns)};
}

}  // namespace sinter
