// Schedule parameters for the CPU's loops and reductions.
#include <algorithm>
#include <array>

#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/scheduling/vectorization.h"
#include "ir/block_format.h"
#include "ir/lanes.h"

namespace sinter {
namespace {

// The points in one workgroup: enough to hide the cost of handing it to a thread.
constexpr std::int64_t kPointsPerGroup = 1 << 15;
// Less suits costly points on idle threads, and more suits cheap ones.
constexpr std::array kGroupSizes = {kPointsPerGroup, kPointsPerGroup / 8, kPointsPerGroup * 4};
// Workgroups for each thread, so that they even out.
constexpr std::int64_t kGroupsPerThread = 4;
// The tile of a loop that transposes: long runs in both directions, which a second-level cache still holds.
constexpr int kTurnedRows = 256;
constexpr int kTurnedColumns = 256;
// A longer program has enough independent work of its own, and would take long to compile twice over.
constexpr std::size_t kMostDoubledExprs = 128;
// The columns whose running results stay in the first-level cache, and the fewest that still make long runs.
constexpr int kMostSweptColumns = 4096;
constexpr int kLeastSweptColumns = 256;
// The expressions, over all its points, that make a workgroup of a quantized product worth handing to a thread.
constexpr std::int64_t kLeastPanelWork = 1 << 18;
// The rows that go into one running sum of a row kernel's columns. Its rounding errors grow with them.
constexpr std::int64_t kMostSummedRows = 256;
// The hardware follows this many rows at once by itself.
constexpr std::int64_t kMostUnsweptRows = 8;

// A point's ops mostly wait for one another. Vectors of two registers give the core two chains to work on at once.
Vectorization choose_vectors(const KernelDraft& draft, std::span<const Access> accesses, Dim dim,
                             const Target& target) {
  const std::vector<Expr>& exprs = draft.kernel.exprs;
  const int lanes = register_lanes(f32, target);
  const LaneAnalysis doubled(exprs, {dim, 2 * lanes});
  const auto is_plain = [&](const Access& access) { return doubled.pattern(access.index) != LanePattern::kVarying; };
  const bool fits = exprs.size() <= kMostDoubledExprs && std::ranges::count(exprs, f64, &Expr::dtype) == 0;
  const bool idles = draft.extent(Dim::kReduced) > 1 && draft.extent(dim) <= lanes;
  if (fits && !idles && std::ranges::all_of(accesses, is_plain)) return doubled.vector();
  return vectorize(draft, accesses, dim, lanes, target);
}

// A size is a candidate only if it gives another number of workgroups.
std::int64_t points_per_group(KernelDraft& draft) {
  const std::int64_t points = draft.extent(Dim::kElement) * draft.extent(Dim::kReduced);
  const std::size_t count = 1 + (points > kGroupSizes[1] ? 1 : 0) + (points > kGroupSizes[0] ? 1 : 0);
  return take_variant(draft, std::span(kGroupSizes).first(count));
}

void schedule_lines(KernelDraft& draft, int lanes) {
  KernelDescription& kernel = draft.kernel;
  const std::int64_t rows = draft.extent(Dim::kRow);
  const std::int64_t width = draft.extent(Dim::kElement);
  kernel.vector = {Dim::kElement, lanes};
  if (const std::size_t turned = transposed_loads(kernel.exprs, lanes).size(); turned == 0) {
    kernel.group_span = {even_span(width, kPointsPerGroup, lanes)};
    kernel.row_span = {ceil_divide(kPointsPerGroup, kernel.group_span.value)};
  } else {
    kernel.tile = {.rows = kTurnedRows, .columns = turned > 2 ? kTurnedColumns / 2 : kTurnedColumns};
    kernel.group_span = {even_span(width, kernel.tile.columns, lanes)};
    kernel.row_span = {even_span(rows, kTurnedRows, lanes)};
  }
  kernel.groups = {draft.extent(Dim::kBatch) * ceil_divide(rows, kernel.row_span.value) *
                   ceil_divide(width, kernel.group_span.value)};
}

// A workgroup takes many columns, and the threads share the rows if they may.
void schedule_sweep(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  KernelDescription& kernel = draft.kernel;
  const std::int64_t results = draft.extent(Dim::kElement);
  const std::int64_t length = draft.extent(Dim::kReduced);
  const std::int64_t wanted =
      std::min(kGroupsPerThread * device.compute_units, ceil_divide(results * length, 2 * kPointsPerGroup));
  if (splitting == Splitting::kAllowed) {
    // Each part writes a row of partial results, which must stay a small share of what it reads.
    const std::int64_t for_threads =
        std::min(wanted / ceil_divide(results, kMostSweptColumns), length / (4 * kMostUnsweptRows));
    split_reduced_dim(draft, std::max(for_threads, length / kLongestSerialSum), 1);
  }
  const std::int64_t parts = draft.extent(Dim::kBatch);
  const std::int64_t span =
      std::clamp<std::int64_t>(ceil_divide(results * parts, wanted), kLeastSweptColumns, kMostSweptColumns);
  kernel.kept_length = kMostSweptColumns;
  kernel.group_span = {even_span(results, span, kernel.vector.lanes)};
  kernel.groups = {parts * ceil_divide(results, kernel.group_span.value)};
}

// Each vector of results walks its own panel of a quantized matrix, which is one stretch of memory.
void schedule_panels(KernelDraft& draft, std::span<const Access> accesses, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const std::int64_t results = draft.extent(Dim::kElement);
  const std::int64_t work = results * draft.extent(Dim::kReduced) * std::ssize(kernel.exprs);
  const std::int64_t groups = std::min(ceil_divide(work, kLeastPanelWork), kGroupsPerThread * device.compute_units);
  kernel.schedule = Schedule::kColumn;
  kernel.vector = vectorize(draft, accesses, Dim::kElement, kPanelRows, device.target);
  kernel.group_span = {round_up(ceil_divide(results, groups), kPanelRows)};
  kernel.groups = {ceil_divide(results, kernel.group_span.value)};
}

}  // namespace

int register_lanes(DType dtype, const Target& target) { return target.vector_bytes / std::max(4, item_size(dtype)); }

bool leaves_lanes_idle(std::int64_t length, const Target& target) { return length * 4 <= register_lanes(f32, target); }

void schedule_cpu_loop(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  if (draft.extent(Dim::kRow) > 1) {
    schedule_lines(draft, register_lanes(f32, device.target));
    return;
  }
  kernel.vector = choose_vectors(draft, accesses_of(draft), Dim::kElement, device.target);
  kernel.group_span = {points_per_group(draft)};
  kernel.groups = {ceil_divide(draft.extent(Dim::kElement), kernel.group_span.value)};
}

void schedule_cpu_reduction(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  KernelDescription& kernel = draft.kernel;
  const std::vector<Access> accesses = accesses_of(draft);
  const std::int64_t results = draft.extent(Dim::kElement);
  const std::int64_t length = draft.extent(Dim::kReduced);
  const int lanes = register_lanes(f32, device.target);

  if (has_column_sums(kernel.stores)) {
    kernel.schedule = Schedule::kRow;
    kernel.vector = choose_vectors(draft, accesses, Dim::kReduced, device.target);
    kernel.kept_length = length > kLongestSummedRow ? kLongestKeptRow : kLongestSummedRow;
    // Each workgroup writes a row of partial sums.
    kernel.group_span = {std::min(kMostSummedRows, ceil_divide(results, kGroupsPerThread * device.compute_units))};
    kernel.groups = {ceil_divide(results, kernel.group_span.value)};
    return;
  }

  if (draft.blocked) {
    schedule_panels(draft, accesses, device);
    return;
  }

  const bool short_rows = leaves_lanes_idle(length, device.target) && results >= lanes;
  const Dim dim = short_rows ? Dim::kElement : contiguous_dim(draft, accesses, {Dim::kReduced, Dim::kElement});
  const bool by_rows = dim == Dim::kReduced;
  kernel.schedule = by_rows ? Schedule::kRow : Schedule::kColumn;
  kernel.vector = choose_vectors(draft, accesses, dim, device.target);

  const std::size_t passes = reduction_passes(kernel).size();
  if (!by_rows && passes == 1 && length > kMostUnsweptRows && results > kernel.vector.lanes) {
    schedule_sweep(draft, device, splitting);
    return;
  }
  if (by_rows && passes > 1 && length <= kLongestKeptRow) kernel.kept_length = kLongestKeptRow;

  const std::int64_t results_per_step = by_rows ? 1 : kernel.vector.lanes;
  const std::int64_t points_per_step = by_rows ? kernel.vector.lanes : 1;
  if (splitting == Splitting::kAllowed && passes == 1) {
    const std::int64_t for_threads = std::min(kGroupsPerThread * device.compute_units * results_per_step / results,
                                              results * length / (2 * kPointsPerGroup));
    split_reduced_dim(draft, std::max(for_threads, length / (points_per_step * kLongestSerialSum)), points_per_step);
  }
  const std::int64_t parts = draft.extent(Dim::kBatch);
  kernel.group_span = {round_up(ceil_divide(points_per_group(draft), ceil_divide(length, parts)), results_per_step)};
  kernel.groups = {parts * ceil_divide(results, kernel.group_span.value)};
}

}  // namespace sinter
