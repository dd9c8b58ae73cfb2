// Schedule parameters for the CPU.
#include <algorithm>

#include "fusers/kernels/scheduling.h"
#include "fusers/kernels/vectorization.h"

namespace sinter {
namespace {

// The points in one workgroup: enough to hide the cost of handing it to a thread.
constexpr std::int64_t kPointsPerGroup = 1 << 15;
// Workgroups for each thread, so that they even out.
constexpr std::int64_t kGroupsPerThread = 4;
// A tile of each operand and one of accumulators fit together in a 512 KiB cache. The rows are a multiple of every
// register tile's height.
constexpr int kTileRows = 96;
constexpr int kTileColumns = 128;
constexpr int kTileDepthBytes = 1024;

// The lanes of a register of the type that `dtype` is computed in.
int register_lanes(DType dtype, const Target& target) { return target.vector_bytes / std::max(4, item_size(dtype)); }

}  // namespace

void schedule_cpu_loop(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  kernel.vector =
      vectorize(draft, accesses_of(draft), Dim::kElement, register_lanes(f32, device.target), device.target);
  kernel.group_span = {kPointsPerGroup};
  kernel.groups = {ceil_divide(draft.extent(Dim::kElement), kPointsPerGroup)};
}

void schedule_cpu_reduction(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  KernelDescription& kernel = draft.kernel;
  const std::vector<Access> accesses = accesses_of(draft);
  const std::int64_t results = draft.extent(Dim::kElement);
  const std::int64_t length = draft.extent(Dim::kReduced);
  const int lanes = register_lanes(f32, device.target);

  // Rows that would leave most lanes idle are better gathered, a row to a lane.
  const bool short_rows = length * 4 <= lanes && results >= lanes;
  const Dim dim = short_rows ? Dim::kElement : contiguous_dim(draft, accesses, {Dim::kReduced, Dim::kElement});
  const bool by_rows = dim == Dim::kReduced;
  kernel.schedule = by_rows ? Schedule::kRow : Schedule::kColumn;
  kernel.vector = vectorize(draft, accesses, dim, lanes, device.target);

  const std::int64_t results_per_step = by_rows ? 1 : kernel.vector.lanes;
  const std::int64_t points_per_step = by_rows ? kernel.vector.lanes : 1;
  if (splitting == Splitting::kAllowed && reduction_passes(kernel).size() == 1) {
    const std::int64_t for_threads = std::min(kGroupsPerThread * device.compute_units * results_per_step / results,
                                              results * length / (2 * kPointsPerGroup));
    split_reduced_dim(draft, std::max(for_threads, length / (points_per_step * kLongestSerialSum)), points_per_step);
  }
  const std::int64_t parts = draft.extent(Dim::kBatch);
  kernel.group_span = {round_up(ceil_divide(kPointsPerGroup, ceil_divide(length, parts)), results_per_step)};
  kernel.groups = {parts * ceil_divide(results, kernel.group_span.value)};
}

void schedule_cpu_matmul(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const Expr& product = kernel.exprs[kernel.product()];
  const int lanes = register_lanes(product.dtype, device.target);
  const auto reading = [&](int side, Dim preferred, Dim other) {
    const std::vector<Access> loads = loads_of(draft, {&product.operands[side], 1});
    return Vectorization{contiguous_dim(draft, loads, {preferred, other}), lanes};
  };
  kernel.schedule = Schedule::kMatmul;
  kernel.vector = {Dim::kElement, lanes};
  kernel.tile = {.rows = kTileRows,
                 .columns = kTileColumns,
                 .depth = kTileDepthBytes / std::max(4, item_size(product.dtype)),
                 .left = reading(0, Dim::kReduced, Dim::kRow),
                 .right = reading(1, Dim::kElement, Dim::kReduced)};
  kernel.groups = {tile_count(draft, kTileRows, kTileColumns)};
}

}  // namespace sinter
