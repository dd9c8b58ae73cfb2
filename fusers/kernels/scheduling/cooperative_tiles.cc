#include "fusers/kernels/scheduling/cooperative_tiles.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "ir/binary.h"

namespace sinter {
namespace {

// Few subgroups with large blocks read the least of shared memory. Other workgroups fill the pauses at their barriers.
constexpr int kSubgroups = 4;
constexpr int kMostAccumulators = 128;
constexpr int kSmallestSide = 32;
constexpr int kLargestSide = 128;
constexpr int kShallowest = 16;
constexpr int kDeepest = 64;
constexpr std::size_t kMostCandidates = 5;

}  // namespace

bool suits_cooperative_matrices(const KernelDraft& draft, const DeviceProperties& device) {
  const KernelDescription& kernel = draft.kernel;
  return device.target.kind == DeviceKind::kVulkan && matrix_shape(device.target, kernel.exprs[kernel.product()].dtype);
}

void lay_out_cooperative_tile(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const int products = static_cast<int>(kernel.products().size());
  const int threads = threads_within(device, kSubgroups * device.target.subgroup_size);
  std::vector<MatmulTile> tiles;
  MatmulTile tile = kernel.tile;
  for (tile.rows = kSmallestSide; tile.rows <= kLargestSide; tile.rows *= 2) {
    for (tile.columns = kSmallestSide; tile.columns <= kLargestSide; tile.columns *= 2) {
      const auto bytes = [&] {
        return padded_tile_bytes(tile.rows, tile.depth) + (products * padded_tile_bytes(tile.columns, tile.depth));
      };
      tile.depth = threads_for(draft.extent(Dim::kReduced), kShallowest, kDeepest);
      while (tile.depth > kShallowest && bytes() > device.max_shared_bytes) tile.depth /= 2;
      // The results pass through shared memory 16 lines of f32 at a time.
      const int slab_bytes = products * padded_tile_bytes(2 * std::max(tile.rows, tile.columns), kShallowest);
      if (tile.rows * tile.columns * products <= kMostAccumulators * threads && slab_bytes <= device.max_shared_bytes) {
        tiles.push_back(tile);
      }
    }
  }
  // A workgroup's time goes by the lines that it fetches, and a multiprocessor runs two about as fast as one.
  std::ranges::sort(tiles, {}, [&](const MatmulTile& each) {
    const std::int64_t groups = tile_count(draft, each.rows, each.columns);
    const std::int64_t turns = ceil_divide(groups, std::int64_t{2} * device.compute_units);
    return std::tuple(turns * (each.rows + (products * each.columns)), each.rows, each.columns);
  });
  tiles.resize(std::min(tiles.size(), kMostCandidates));
  kernel.schedule = Schedule::kCooperative;
  kernel.tile = take_variant(draft, tiles);
  kernel.threads.along_elements = threads;
}

}  // namespace sinter
