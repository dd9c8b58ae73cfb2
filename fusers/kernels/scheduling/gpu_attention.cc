// Schedule parameters for attention on CUDA and Vulkan, and the speed to expect of them.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "fusers/kernels/lowering/lowering.h"
#include "fusers/kernels/rewriting/attention_splitting.h"
#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/pipelined.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "ir/attention_layout.h"
#include "ir/binary.h"

namespace sinter {
namespace {

// Up to this many queries, two streamed tiles do less than a tile of the other kind, which would be half empty.
constexpr std::int64_t kMostQueriesToStream = 2 * std::int64_t{kMostStreamedQueries};
constexpr int kSmallestTile = 32;
constexpr int kLargestTile = 64;
// Of a row of a tile's results: a thread then has 64 registers of them. Each further tile computes the scores again.
constexpr int kMostResultBytes = 512;
constexpr int kMostLanes = 8;
// The same for a matrix unit, and the elements of the largest matrix that one has.
constexpr int kMostMatrixColumns = 256;
constexpr int kLargestMatrix = 16 * 16;
// The smallest tiles take this much, which every Vulkan device has, and the second for a chain with two scores.
constexpr std::int64_t kLeastSharedBytes[] = {16384, 24576};

// About twice what a multiprocessor holds at once, so that the last to start do not run alone for long.
constexpr std::int64_t kSplitGroupsPerUnit = 8;
// In a shorter part, fetching the queries and storing the results are too much of the work.
constexpr std::int64_t kLeastPartKeys = 256;

// The share of the scalar peak that tiles in shared memory reach, over that of their own peak that tensor cores do.
constexpr double kScalarTileShare = 0.6;
// Scores grow with the square of the length. Beyond this, memory counts for more than the speed of a schedule.
constexpr std::int64_t kMostStoredScoreBytes = std::int64_t{1} << 30;

// The steps that a thread's loops take at most in two sweeps, for each key.
double steps_per_key(const PerDim<std::int64_t>& extents) {
  return 2 * (2 + (static_cast<double>(extents[Dim::kInner]) / 100));
}

// Vectors of up to `most` lanes for what `roots` load, along the best of `dims`.
Vectorization reading(const KernelDraft& draft, const std::vector<ExprId>& roots, std::initializer_list<Dim> dims,
                      int most, const Target& target) {
  const std::vector<Access> loads = loads_of(draft, roots);
  const int widest = loads.empty() ? 1 : std::min(most, widest_gpu_lanes(loads, target));
  return whole_vectors(draft, loads, contiguous_dim(draft, loads, dims), widest, target);
}

// That on one side of each product of this kind.
std::vector<ExprId> operands_of(const KernelDraft& draft, ExprKind product, int side) {
  std::vector<ExprId> operands = draft.kernel.find_all(product);
  for (ExprId& id : operands) id = draft.kernel.exprs[id].operands[side];
  return operands;
}

bool fits(const KernelDescription& kernel, const DeviceProperties& device) {
  return AttentionLayout(kernel).bytes <= device.max_shared_bytes;
}

void lay_out_streams(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const auto right_of = [&](ExprKind product, Dim dim) {
    return reading(draft, operands_of(draft, product, 1), {dim}, kMostLanes, device.target);
  };
  kernel.tile = {.depth = kAttentionThreads, .right = right_of(ExprKind::kProduct, Dim::kElement)};
  kernel.tile.columns = threads_for(draft.extent(Dim::kElement), 1, kAttentionThreads * kernel.tile.right.lanes);
  kernel.score_tile = {.columns = kAttentionThreads,
                       .depth = static_cast<int>(std::bit_ceil<std::uint64_t>(draft.extent(Dim::kInner))),
                       .left = {Dim::kInner, 1},
                       .right = right_of(ExprKind::kScore, Dim::kInner)};
  for (int most = kMostStreamedQueries; most == kMostStreamedQueries || !fits(kernel, device); most /= 2) {
    kernel.score_tile.rows = kernel.tile.rows = static_cast<int>(even_span(draft.extent(Dim::kRow), most, 1));
  }
}

void lay_out_tiles(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const AttentionLayout layout(kernel);
  const auto operand = [&](ExprKind product, int side, std::initializer_list<Dim> dims) {
    return reading(draft, operands_of(draft, product, side), dims, layout.run, device.target);
  };
  MatmulTile& tile = kernel.tile;
  tile = {.rows = threads_for(draft.extent(Dim::kRow), kSmallestTile, kLargestTile),
          .columns = threads_for(draft.extent(Dim::kElement), kSmallestTile, kMostResultBytes / layout.item_bytes),
          .depth = kLargestTile,
          .right = operand(ExprKind::kProduct, 1, {Dim::kElement, Dim::kReduced})};
  kernel.score_tile = {.rows = kSmallestTile,
                       .depth = layout.staged_depth,
                       .left = operand(ExprKind::kScore, 0, {Dim::kInner, Dim::kRow}),
                       .right = operand(ExprKind::kScore, 1, {Dim::kInner, Dim::kReduced})};
  const bool leaves_units_idle = tile_count(draft, tile.rows, tile.columns) < 2 * std::int64_t{device.compute_units};
  if (leaves_units_idle || !fits(kernel, device)) tile.rows = kSmallestTile;
  if (!fits(kernel, device)) tile.depth = kSmallestTile;
  kernel.score_tile.rows = tile.rows;
  kernel.score_tile.columns = tile.depth;
}

// Returns whether the operands suit the device's matrix unit, and some tiles its shared memory.
bool lay_out_matrices(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription kernel = draft.kernel;
  const DType dtype = kernel.exprs[kernel.product()].dtype;
  const std::optional<MatrixShape> shape = matrix_shape(device.target, dtype);
  const auto has_dtype = [&](ExprId id) { return kernel.exprs[before_widening(kernel, id)].dtype == dtype; };
  const auto is_narrow = [&](ExprId score) { return std::ranges::all_of(kernel.exprs[score].operands, has_dtype); };
  if (!shape || !std::ranges::all_of(kernel.scores(), is_narrow)) return false;

  const auto operand = [&](ExprKind product, int side, std::initializer_list<Dim> dims) {
    return reading(draft, operands_of(draft, product, side), dims, kMostLanes, device.target);
  };
  kernel.schedule = kernel.has(ExprKind::kSoftmax) ? Schedule::kMatrixAttention : Schedule::kMatrixChain;
  kernel.tile = {.right = operand(ExprKind::kProduct, 1, {Dim::kElement, Dim::kReduced})};
  kernel.score_tile = {.depth = static_cast<int>(round_up(draft.extent(Dim::kInner), AttentionLayout::kDeepSlice / 2)),
                       .left = operand(ExprKind::kScore, 0, {Dim::kInner, Dim::kRow}),
                       .right = operand(ExprKind::kScore, 1, {Dim::kInner, Dim::kReduced})};
  // Each subgroup needs a matrix of the scores and one of the results.
  const int least_area = kAttentionThreads / device.target.subgroup_size * kLargestMatrix;
  // A line of the values or of the results has at most a vector for each thread.
  const int lanes = std::min(kernel.tile.right.lanes, epilogue_vectors(draft, device.target).lanes);
  const int columns =
      threads_for(draft.extent(Dim::kElement), kSmallestTile, std::min(kMostMatrixColumns, lanes * kAttentionThreads));
  const bool wants_few_rows = draft.extent(Dim::kRow) <= kSmallestTile ||
                              tile_count(draft, kLargestTile, columns) < 2 * std::int64_t{device.compute_units};
  std::vector<KernelDescription> candidates;
  for (const bool has_few_rows : {wants_few_rows, !wants_few_rows}) {
    for (const int keys : {kLargestTile, kSmallestTile}) {
      const int rows = kernel.tile.rows = kernel.score_tile.rows = has_few_rows ? kSmallestTile : kLargestTile;
      kernel.tile.depth = kernel.score_tile.columns = keys;
      kernel.tile.columns = std::max(columns, least_area / rows);
      if (rows * keys >= least_area && fits(kernel, device)) candidates.push_back(kernel);
    }
  }
  if (candidates.empty()) return false;
  draft.kernel = take_variant(draft, candidates);
  return true;
}

}  // namespace

std::optional<std::string> gpu_attention_misfit(const PerDim<std::int64_t>& extents, std::size_t scores,
                                                const DeviceProperties& device) {
  const std::int64_t least_bytes = kLeastSharedBytes[scores - 1];
  if (device.max_workgroup_size < kAttentionThreads || device.max_shared_bytes < least_bytes) {
    return absl::StrCat("it needs workgroups of ", kAttentionThreads, " threads with ", least_bytes,
                        " bytes of shared memory");
  }
  const std::int64_t keys = extents[Dim::kReduced];
  if (device.is_software && static_cast<double>(keys) * steps_per_key(extents) > kMostSoftwareSteps) {
    return absl::StrCat(device.name, " cannot run the loop that ", keys, " keys need");
  }
  return std::nullopt;
}

void schedule_gpu_attention(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  if (schedule_pipelined_attention(draft, device)) return;
  KernelDescription& kernel = draft.kernel;
  kernel.schedule = kernel.has(ExprKind::kSoftmax) ? Schedule::kAttention : Schedule::kChain;
  const bool streams = kernel.schedule == Schedule::kAttention && draft.extent(Dim::kRow) <= kMostQueriesToStream;
  if (streams) {
    lay_out_streams(draft, device);
  } else if (!lay_out_matrices(draft, device)) {
    lay_out_tiles(draft, device);
  }
  kernel.threads = {.along_elements = kAttentionThreads};
  std::vector<ExprId> at_each_score{kernel.entry()};
  if (kernel.weight_factor() != kNoExpr) at_each_score.push_back(kernel.weight_factor());
  kernel.tile.left = reading(draft, at_each_score, {Dim::kReduced}, 4, device.target);

  const std::vector<Access> epilogue = accesses_of(draft);
  const Dim along = streams ? Dim::kElement : contiguous_dim(draft, epilogue, {Dim::kElement, Dim::kRow});
  kernel.vector = whole_vectors(draft, epilogue, along, widest_gpu_lanes(epilogue, device.target), device.target);
  kernel.groups = {tile_count(draft, kernel.tile.rows, kernel.tile.columns)};
  if (splitting == Splitting::kAllowed) {
    choose_key_parts(draft, kSplitGroupsPerUnit * device.compute_units / (streams ? 1 : 2), kLeastPartKeys);
  }
}

// The cost model goes by each matmul's dtype. But matrix instructions take the f32 scores of narrow operands too, and
// a kernel that cannot use them has none for its last product either.
double gpu_attention_efficiency(const Graph& graph, const Offer& offer, std::span<const NodeId> scores,
                                const CostModel& costs) {
  const DeviceProperties& device = costs.device();
  const Work counted = CostModel::work(graph, offer.nodes, offer.outputs);
  if (counted.matrix_flops == 0 || device.matrix_flops_per_second <= device.flops_per_second) return 1;
  KernelDraft draft = make_draft(lower(graph, make_segment(graph, offer)));
  Work real = counted;
  if (lay_out_matrices(draft, device)) {
    for (const NodeId id : scores) {
      const double flops = is_half(graph[id].dtype) ? 0 : CostModel::work(graph, {&id, 1}, {&id, 1}).flops;
      real.flops -= flops;
      real.matrix_flops += flops;
    }
  } else if (graph[scores[0]].bytes() <= kMostStoredScoreBytes) {
    real = {.bytes = counted.bytes, .flops = counted.flops + (counted.matrix_flops / kScalarTileShare)};
  }
  return (costs.seconds(counted) - device.launch_seconds) / (costs.seconds(real) - device.launch_seconds);
}

}  // namespace sinter
