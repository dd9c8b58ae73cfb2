// Schedule parameters for the CPU's matmuls and attention.
#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "fusers/kernels/rewriting/attention_splitting.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/scheduling/vectorization.h"
#include "ir/attention_layout.h"

namespace sinter {
namespace {

// A slab of the right operand takes about half of a second-level cache of 512 KiB. The sums only pass through it.
constexpr int kMostTileRows = 8 * kStripRows;
constexpr int kMostTileColumns = 192;
constexpr int kTileDepthBytes = 1536;
// What packing costs a tile, as so many more columns for its left operand, and so many more rows for its right.
constexpr double kLeftPackingColumns = 6;
constexpr double kRightPackingRows = 12;
// The multiply-adds that a core does while work is handed to the others.
constexpr double kHandOverCost = 1 << 17;
// A thin matmul reads its right operand in lines of up to this many elements, and this many lines to a tile.
constexpr int kThinLineLength = 4096;
constexpr int kThinLines = 64;
constexpr int kLeastThinColumns = 256;
// A strip of scores stays in the first-level cache, and the tile's queries and sums in the second.
constexpr int kKeysAtOnce = 128;
constexpr int kMostQueries = 4 * kStripRows;
// With few queries the keys are split: into enough parts for the threads to even out, if those are worth handing over.
constexpr std::int64_t kPartsPerThread = 4;
constexpr std::int64_t kLeastPartKeys = 512;

// How an operand of `product` is packed.
Vectorization reading(const KernelDraft& draft, const Expr& product, int side, std::initializer_list<Dim> dims) {
  const std::vector<Access> loads = loads_of(draft, {&product.operands[side], 1});
  return {contiguous_dim(draft, loads, dims), draft.kernel.vector.lanes};
}

/// The size of a slab of the right operand, and the threads that the tiles are cut for.
struct Blocking {
  int columns = 0;
  int depth = 0;
  int threads = 0;
};

// Other slabs suit other caches, and more tiles than threads suit cores that are shared or unequal.
std::vector<Blocking> blockings_for(const KernelDraft& draft, int item_bytes, const DeviceProperties& device) {
  const MatmulTile& tile = draft.kernel.tile;
  const std::int64_t columns = draft.extent(Dim::kElement);
  const std::int64_t depth = draft.extent(Dim::kReduced);
  const Blocking usual{tile.columns, tile.depth, device.compute_units};
  std::vector<Blocking> blockings = {usual};
  const auto add = [&](int width, int steps, int threads) {
    // The sums, and the slabs of both operands with their padding.
    const std::int64_t elements = (tile.rows * width) + (steps * width) + (2 * kStripRows * steps);
    const bool differs = threads != usual.threads ||
                         std::min<std::int64_t>(width, columns) != std::min<std::int64_t>(usual.columns, columns) ||
                         std::min<std::int64_t>(steps, depth) != std::min<std::int64_t>(usual.depth, depth);
    if (differs && elements * item_bytes <= device.max_shared_bytes) blockings.push_back({width, steps, threads});
  };
  add(usual.columns, usual.depth, 3 * usual.threads);
  if (usual.columns == kMostTileColumns) {
    add(usual.columns * 4 / 3, usual.depth * 2 / 3, usual.threads);
    add(usual.columns * 2 / 3, usual.depth * 2 / 3, usual.threads);
    add(usual.columns * 2 / 3, usual.depth * 2, usual.threads);
  }
  add(usual.columns, usual.depth * 4 / 3, usual.threads);
  return blockings;
}

// Sets the spans that end soonest: larger tiles pack less, and smaller ones share out more evenly among the threads.
void choose_spans(KernelDraft& draft, std::int64_t column_step, int threads) {
  KernelDescription& kernel = draft.kernel;
  const std::int64_t rows = draft.extent(Dim::kRow);
  const std::int64_t columns = draft.extent(Dim::kElement);
  const auto depth = static_cast<double>(draft.extent(Dim::kReduced));
  const std::int64_t products = std::ssize(kernel.products());
  // `LaneAnalysis` counts on vectors starting at multiples of their lanes.
  const bool has_row_vectors = kernel.tile.left.dim == Dim::kRow || kernel.score_tile.left.dim == Dim::kRow;
  const int row_step = has_row_vectors ? std::lcm(kRegisterRows, kernel.vector.lanes) : kRegisterRows;
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t most_columns = kernel.tile.columns; most_columns > 0; most_columns -= column_step) {
    const std::int64_t width = even_span(columns, most_columns, column_step);
    for (std::int64_t most_rows = kernel.tile.rows; most_rows > 0; most_rows -= row_step) {
      const std::int64_t height = even_span(rows, most_rows, row_step);
      most_rows = height;
      const std::int64_t tiles = draft.extent(Dim::kBatch) * ceil_divide(rows, height) * ceil_divide(columns, width);
      const double each = (static_cast<double>(height) + kRightPackingRows) *
                          (static_cast<double>(products * width) + kLeftPackingColumns);
      const double cost =
          (static_cast<double>(ceil_divide(tiles, threads)) * each * depth) + (tiles > 1 ? kHandOverCost : 0);
      if (cost >= least) continue;
      least = cost;
      kernel.row_span = {height};
      kernel.group_span = {width};
      kernel.groups = {tiles};
    }
  }
}

void schedule_thin_matmul(KernelDraft& draft, const DeviceProperties& device) {
  MatmulTile& tile = draft.kernel.tile;
  tile.rows = static_cast<int>(draft.extent(Dim::kRow));
  tile.left.dim = Dim::kReduced;
  if (tile.right.dim == Dim::kReduced) {
    tile.columns = kThinLines;
    tile.depth = kThinLineLength;
  } else {
    const std::int64_t share = draft.extent(Dim::kBatch) * draft.extent(Dim::kElement) / device.compute_units;
    tile.columns = share >= kThinLineLength / 4 ? kThinLineLength / 4 : kLeastThinColumns;
  }
  draft.kernel.groups = {tile_count(draft, tile.rows, tile.columns)};
}

}  // namespace

void schedule_cpu_matmul(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const Expr& product = kernel.exprs[kernel.product()];
  const int lanes = register_lanes(product.dtype, device.target);
  const bool is_narrow = draft.extent(Dim::kElement) <= 2 * std::int64_t{lanes};
  // The products share the room in the cache, in whole register tiles.
  const auto columns =
      static_cast<int>(round_up(kMostTileColumns / std::ssize(kernel.products()), 4 * std::int64_t{lanes}));
  kernel.schedule = Schedule::kMatmul;
  kernel.vector = {Dim::kElement, lanes};
  kernel.tile = {.rows = kMostTileRows,
                 .columns = is_narrow ? 2 * lanes : columns,
                 .depth = kTileDepthBytes / std::max(4, item_size(product.dtype)),
                 .left = reading(draft, product, 0, {Dim::kReduced, Dim::kRow}),
                 .right = reading(draft, product, 1, {Dim::kElement, Dim::kReduced})};
  if (draft.extent(Dim::kRow) <= kMostThinRows) {
    schedule_thin_matmul(draft, device);
  } else {
    const Blocking blocking = take_variant(draft, blockings_for(draft, std::max(4, item_size(product.dtype)), device));
    kernel.tile.columns = blocking.columns;
    kernel.tile.depth = blocking.depth;
    choose_spans(draft, std::min(kernel.tile.columns, 4 * lanes), blocking.threads);
  }
}

void schedule_cpu_attention(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  KernelDescription& kernel = draft.kernel;
  const Expr& product = kernel.exprs[kernel.product()];
  const Expr& score = kernel.exprs[kernel.find(ExprKind::kScore)];
  const int lanes = register_lanes(product.dtype, device.target);
  const auto room_for = [&](Dim dim) { return static_cast<int>(round_up(draft.extent(dim), 2 * std::int64_t{lanes})); };
  kernel.schedule = kernel.has(ExprKind::kSoftmax) ? Schedule::kAttention : Schedule::kChain;
  kernel.vector = {Dim::kElement, lanes};
  kernel.tile = {.rows = kMostQueries,
                 .columns = room_for(Dim::kElement),
                 .depth = kKeysAtOnce,
                 .right = reading(draft, product, 1, {Dim::kElement, Dim::kReduced})};
  kernel.score_tile = {.rows = kMostQueries,
                       .columns = kKeysAtOnce,
                       .depth = room_for(Dim::kInner),
                       .left = reading(draft, score, 0, {Dim::kInner, Dim::kRow}),
                       .right = reading(draft, score, 1, {Dim::kReduced, Dim::kInner})};
  const std::int64_t queries = draft.extent(Dim::kRow);
  const bool has_lines = kernel.score_tile.right.dim == Dim::kInner && kernel.tile.right.dim == Dim::kElement;
  if (kernel.schedule == Schedule::kAttention && queries <= kMostStreamedQueries && has_lines) {
    kernel.tile.rows = kStripRows;
    kernel.score_tile.rows = static_cast<int>(queries);
    kernel.score_tile.left.dim = Dim::kInner;
    kernel.row_span = {queries};
    kernel.group_span = {kernel.tile.columns};
    kernel.groups = {draft.extent(Dim::kBatch)};
  } else {
    choose_spans(draft, kernel.tile.columns, device.compute_units);
  }
  if (splitting == Splitting::kAllowed && queries <= kStripRows) {
    choose_key_parts(draft, kPartsPerThread * device.compute_units, kLeastPartKeys);
  }
}

}  // namespace sinter
