#include "fusers/kernels/scheduling/gpu_variants.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/scheduling.h"

namespace sinter {
namespace {

// The sides of tiles, as far as a thread's registers allow.
constexpr int kSmallestPlainSide = 32;
constexpr int kSmallestTensorCoreSide = 64;
constexpr int kLargestSide = 128;
// With more steps written out, the loop over the depth outgrows the instruction cache.
constexpr int kDeepestPlainTile = 32;
// The most that a line of a plain tile is padded by in shared memory.
constexpr int kLinePadding = 8;

// The lines that a tile has in shared memory: its rows, and the columns of each product.
int lines_of(const KernelDraft& draft, const MatmulTile& tile) {
  return tile.rows + (tile.columns * static_cast<int>(draft.kernel.products().size()));
}

// The tile itself, then those with one or both sides halved or doubled, unless they would be mostly outside the matrix,
// or need more shared memory than the largest tile of one product.
std::vector<MatmulTile> neighbours(const KernelDraft& draft, int smallest, int largest) {
  const MatmulTile& usual = draft.kernel.tile;
  const int most_rows = threads_for(draft.extent(Dim::kRow), smallest, largest);
  const int most_columns = threads_for(draft.extent(Dim::kElement), smallest, largest);
  std::vector<MatmulTile> tiles = {usual};
  // In halves of the usual side.
  for (const auto& [rows, columns] : {std::pair(1, 2), {2, 1}, {4, 2}, {2, 4}, {1, 1}, {4, 4}, {4, 1}, {1, 4}}) {
    MatmulTile tile = usual;
    tile.rows = usual.rows * rows / 2;
    tile.columns = usual.columns * columns / 2;
    if (std::min(tile.rows, tile.columns) >= smallest && tile.rows <= most_rows && tile.columns <= most_columns &&
        lines_of(draft, tile) <= 2 * largest) {
      tiles.push_back(tile);
    }
  }
  return tiles;
}

}  // namespace

void vary_plain_tile(KernelDraft& draft, const DeviceProperties& device, bool wide_elements) {
  std::vector<MatmulTile> tiles =
      neighbours(draft, kSmallestPlainSide, wide_elements ? kLargestSide / 2 : kLargestSide);
  for (MatmulTile& tile : std::span(tiles).subspan(1)) {
    if (!wide_elements) tile.depth = lines_of(draft, tile) > kLargestSide ? 8 : 16;
  }
  MatmulTile deeper = tiles.front();
  deeper.depth *= 2;
  const int bytes = (lines_of(draft, deeper) + (kLinePadding * static_cast<int>(draft.kernel.products().size()))) *
                    deeper.depth * (wide_elements ? 8 : 4);
  if (deeper.depth <= std::min<std::int64_t>(kDeepestPlainTile, draft.extent(Dim::kReduced)) &&
      bytes <= device.max_shared_bytes) {
    tiles.insert(tiles.begin() + 1, deeper);
  }
  draft.kernel.tile = take_variant(draft, tiles);
}

void vary_tensor_core_tile(KernelDraft& draft, int fewest_stages, int stage_bytes) {
  std::vector<MatmulTile> tiles = {draft.kernel.tile};
  for (MatmulTile tile : neighbours(draft, kSmallestTensorCoreSide, kLargestSide)) {
    const std::int64_t fitting = stage_bytes / (lines_of(draft, tile) * tile.depth * 2);
    const auto most = static_cast<int>(std::min(fitting, ceil_divide(draft.extent(Dim::kReduced), tile.depth)));
    for (const int stages : {fewest_stages, std::max(fewest_stages, most)}) {
      tile.stages = stages;
      const auto is_same = [&](const MatmulTile& other) {
        return other.rows == tile.rows && other.columns == tile.columns && other.stages == tile.stages;
      };
      if (std::ranges::none_of(tiles, is_same)) tiles.push_back(tile);
    }
  }
  draft.kernel.tile = take_variant(draft, tiles);
}

void vary_loop(KernelDraft& draft, const DeviceProperties& device) {
  const ThreadLayout usual = draft.kernel.threads;
  const std::int64_t vectors = draft.extent(Dim::kElement) / draft.kernel.vector.lanes;
  std::vector<ThreadLayout> layouts = {usual};
  const int most_unroll = draft.blocked || is_long_program(draft) ? 1 : kMostUnroll;
  for (int unroll = 1; unroll <= most_unroll && std::int64_t{unroll} * usual.along_elements < vectors; unroll *= 2) {
    if (unroll != usual.unroll) layouts.push_back({.along_elements = usual.along_elements, .unroll = unroll});
  }
  for (const int threads : {usual.along_elements / 2, usual.along_elements * 2}) {
    if (threads < device.target.subgroup_size || threads > device.max_workgroup_size || threads >= vectors) continue;
    layouts.push_back({.along_elements = threads, .unroll = usual.unroll});
  }
  draft.kernel.threads = take_variant(draft, layouts);
}

int vary_threads(KernelDraft& draft, int usual, int least, int most) {
  std::vector<int> counts = {usual};
  for (const int threads : {usual * 2, usual / 2, usual * 4, usual / 4}) {
    if (threads >= least && threads <= most) counts.push_back(threads);
  }
  return take_variant(draft, counts);
}

}  // namespace sinter
