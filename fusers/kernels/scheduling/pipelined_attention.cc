// The tiles of Hopper's pipelined attention and chains.
#include <algorithm>
#include <utility>
#include <vector>

#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/pipelined.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/scheduling/tensor_maps.h"

namespace sinter {
namespace {

// wgmma's widest result, and the most lines of one copy.
constexpr std::int64_t kLargestHead = 256;
constexpr int kWideBlock = 128;
constexpr int kNarrowBlock = 64;
constexpr int kMostStages = 4;
constexpr int kInstructionDepth = 16;
constexpr int kFewestColumns = 32;
constexpr std::int64_t kLeastSplitKeys = 1024;
// The queries that a multiprocessor's scalar units do in the time that its tensor cores take for a tile.
constexpr int kSplitRowsPerUnit = 4;
// A multiprocessor can fetch about three times its share of what memory gives.
constexpr int kUnitsPerStream = 3;

int shared_bytes(const KernelDescription& kernel) {
  const auto scores = static_cast<int>(kernel.scores().size());
  const int queries = (scores * left_box(kernel.score_tile).bytes()) + kStageBarrierBytes;
  const int block = (scores * right_box(kernel.score_tile, Dim::kInner).bytes()) + right_box(kernel.tile).bytes() +
                    (2 * kStageBarrierBytes);
  return (kernel.score_tile.stages * queries) + (kernel.tile.stages * block) +
         (kernel.pipeline.consumers * kWarpgroupWarps * epilogue_warp_bytes(kernel, kernel.tile.columns));
}

// The tiles of two scores must lie the same way.
bool map_operands(KernelDraft& draft) {
  KernelDescription& kernel = draft.kernel;
  for (const ExprId score : kernel.scores()) {
    const ExprId query = before_widening(kernel, kernel.exprs[score].operands[0]);
    const ExprId key = before_widening(kernel, kernel.exprs[score].operands[1]);
    const auto queries = map_matrices(draft, query, Dim::kRow, Dim::kInner);
    const auto keys = map_matrices(draft, key, Dim::kReduced, Dim::kInner);
    if (!queries || !keys || kernel.exprs[query].dtype != kernel.exprs[key].dtype) return false;
    MatmulTile& tile = kernel.score_tile;
    if (!draft.maps.empty() && (tile.left.dim != queries->fast || tile.right.dim != keys->fast)) return false;
    draft.maps.insert(draft.maps.end(), {queries->map, keys->map});
    tile.left = {queries->fast};
    tile.right = {keys->fast};
  }
  const auto values = map_matrices(draft, kernel.exprs[kernel.product()].operands[1], Dim::kElement, Dim::kReduced);
  if (!values) return false;
  draft.maps.push_back(values->map);
  kernel.pipeline.maps = draft.maps.size();
  kernel.tile.right = {values->fast};
  return true;
}

// A tile goes through all the keys alone. A few tiles of many keys are done sooner in parts, even without tensor cores.
bool is_better_split(const KernelDraft& draft, const DeviceProperties& device) {
  const std::int64_t rows = std::min<std::int64_t>(draft.extent(Dim::kRow), kBlockRows);
  const std::int64_t tiles = tile_count(draft, kBlockRows, kLargestHead);
  return draft.extent(Dim::kReduced) >= kLeastSplitKeys && tiles * kUnitsPerStream < device.compute_units &&
         tiles * rows < std::int64_t{kSplitRowsPerUnit} * device.compute_units;
}

// Returns whether the registers and the shared memory hold the tiles.
bool set_tiles(KernelDraft& draft, const DeviceProperties& device, int consumers, int keys) {
  KernelDescription& kernel = draft.kernel;
  MatmulTile& tile = kernel.tile;
  set_consumers(kernel, consumers);
  tile.rows = kernel.score_tile.rows = consumers * kBlockRows;
  tile.depth = kernel.score_tile.columns = keys;
  const std::int64_t tiles = tile_count(draft, tile.rows, tile.columns);
  kernel.groups = {std::min<std::int64_t>(tiles, device.compute_units)};
  const bool has_one_step = draft.extent(Dim::kReduced) <= keys && tiles == kernel.groups.value;
  tile.stages = kernel.score_tile.stages = has_one_step ? 1 : 2;
  if (shared_bytes(kernel) > device.max_shared_bytes) kernel.score_tile.stages = 1;
  while (!has_one_step && tile.stages < kMostStages && shared_bytes(kernel) <= device.max_shared_bytes) ++tile.stages;
  if (tile.stages > 2 && shared_bytes(kernel) > device.max_shared_bytes) --tile.stages;
  return shared_bytes(kernel) <= device.max_shared_bytes &&
         attention_registers(kernel, false) <= data_registers(consumers);
}

// The candidates are one consumer or two, and the wide block of keys or the narrow.
bool choose_tiles(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const std::int64_t keys = draft.extent(Dim::kReduced);
  kernel.tile.columns = static_cast<int>(round_up(draft.extent(Dim::kElement), kFewestColumns));
  kernel.score_tile.depth = static_cast<int>(round_up(draft.extent(Dim::kInner), kInstructionDepth));
  kernel.tile.left = {Dim::kReduced, keys % 2 == 0 ? 2 : 1};
  kernel.vector = epilogue_vectors(draft, device.target);
  kernel.threads.unroll = epilogue_cost(kernel) <= kMostUnrolledCost ? 2 : 1;

  const bool wants_two =
      draft.extent(Dim::kRow) > kBlockRows && tile_count(draft, kBlockRows, kernel.tile.columns) > device.compute_units;
  std::vector<std::pair<int, int>> candidates;
  for (const int consumers : {wants_two ? 2 : 1, wants_two ? 1 : 2}) {
    for (const int block : {kWideBlock, kNarrowBlock}) {
      if ((block == kNarrowBlock || keys > kNarrowBlock) && set_tiles(draft, device, consumers, block)) {
        candidates.emplace_back(consumers, block);
      }
    }
  }
  if (candidates.empty()) return false;
  const auto [consumers, block] = take_variant(draft, candidates);
  return set_tiles(draft, device, consumers, block);
}

}  // namespace

bool schedule_pipelined_attention(KernelDraft& draft, const DeviceProperties& device) {
  if (!has_pipelines(device) || std::max(draft.extent(Dim::kElement), draft.extent(Dim::kInner)) > kLargestHead ||
      tile_count(draft, kBlockRows, kLargestHead) > kMostMapExtent / 2) {
    return false;
  }
  const bool is_part = !draft.kernel.part_span.is(0);
  if (is_part || draft.kernel.weight_factor() != kNoExpr ||
      (is_plain_attention(draft.kernel) && is_better_split(draft, device)))
    return false;
  KernelDraft mapped = draft;
  if (!map_operands(mapped)) return false;
  KernelDescription& kernel = mapped.kernel;
  if (!choose_tiles(mapped, device)) return false;
  kernel.schedule = kernel.has(ExprKind::kSoftmax) ? Schedule::kPipelinedAttention : Schedule::kPipelinedChain;
  for (std::size_t map = 0; map + 1 < mapped.maps.size(); map += 2) {
    mapped.maps[map].lines = left_box(kernel.score_tile).lines();
    mapped.maps[map + 1].lines = right_box(kernel.score_tile, Dim::kInner).lines();
  }
  mapped.maps.back().lines = right_box(kernel.tile).lines();
  if (draft.extent(Dim::kReduced) > kernel.tile.depth) {
    kernel.pipeline.sweeps = {1};
    const std::int64_t warps = kernel.groups.value * kernel.pipeline.consumers * kWarpgroupWarps;
    mapped.buffers.push_back({Binding::Kind::kScratch, 0, warps * item_size(u32)});
    kernel.buffer_count = mapped.buffers.size();
  }
  draft = std::move(mapped);
  return true;
}

std::optional<KernelDraft> careful_launch_after(const KernelDraft& draft) {
  if (draft.kernel.pipeline.sweeps.is(0)) return std::nullopt;
  KernelDraft careful = draft;
  careful.kernel.pipeline.sweeps = {2};
  return careful;
}

}  // namespace sinter
