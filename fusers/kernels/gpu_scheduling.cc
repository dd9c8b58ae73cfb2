// Schedule parameters for CUDA and Vulkan.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "fusers/kernels/cooperative_tiles.h"
#include "fusers/kernels/gpu_rows.h"
#include "fusers/kernels/gpu_sizing.h"
#include "fusers/kernels/gpu_variants.h"
#include "fusers/kernels/pipelined.h"
#include "fusers/kernels/scheduling.h"
#include "fusers/kernels/vectorization.h"
#include "ir/block_format.h"

namespace sinter {
namespace {

// Bytes that each thread should have in flight to cover the latency of memory.
constexpr int kBytesInFlight = 128;
// A thread that has a block takes many registers, which smaller workgroups share out with less waste.
constexpr int kBlockedThreads = 128;
// Threads across a column kernel's results: at most a subgroup.
constexpr int kMostColumnThreads = 32;
// The vectors of so many threads are one sector.
constexpr int kSectorThreads = 2;
// A thread of a quantized product has so many rows. The assembler would give it 200 registers, and so leave too few
// threads to cover the latency of memory; this many leave it 128.
constexpr int kPanelLanes = 4;
constexpr int kPanelThreadsPerUnit = 512;
constexpr std::int64_t kPlentyPanelsPerUnit = 8;
// The shared memory that every Vulkan device has.
constexpr int kPortableSharedBytes = 16384;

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

// The size of the largest value that threads exchange.
int accumulator_bytes(const KernelDescription& kernel) {
  const auto is_wide = [](const Expr& expr) { return expr.kind == ExprKind::kReduce && item_size(expr.dtype) == 8; };
  return std::ranges::any_of(kernel.exprs, is_wide) ? 8 : 4;
}

void lay_out_columns(KernelDraft& draft, std::span<const Access> accesses, const DeviceProperties& device,
                     bool may_split) {
  const int size = workgroup_size(device);
  const int widest = std::min(widest_gpu_lanes(accesses, device.target),
                              kPortableSharedBytes / (size * accumulator_bytes(draft.kernel)));
  draft.kernel.vector = whole_vectors(draft, accesses, Dim::kElement, widest, device.target);
  const int unroll = unroll_for(draft, accesses);
  const std::int64_t vectors = draft.extent(Dim::kElement) / draft.kernel.vector.lanes;
  const std::int64_t length = draft.extent(Dim::kReduced);
  const bool is_long = length > std::int64_t{size} / kFewestNeighbours * kSerialVectors;
  ThreadLayout& layout = draft.kernel.threads;
  const std::int64_t spread = may_split && is_long ? vectors : vectors / device.compute_units;
  // Long columns that cannot be split go to more workgroups, each a sector wide.
  const int fewest = is_long && !may_split ? kSectorThreads : kFewestNeighbours;
  layout.along_elements = threads_for(std::min(vectors, std::max<std::int64_t>(spread, fewest)), 1, kMostColumnThreads);
  layout.along_elements = vary_threads(draft, layout.along_elements, std::min(layout.along_elements, kFewestNeighbours),
                                       threads_for(vectors, 1, kMostColumnThreads));
  layout.along_reduced = threads_for(ceil_divide(length, unroll), 1, size / layout.along_elements);
  layout.along_elements = size / layout.along_reduced;
  layout.unroll = unroll;
}

// A quantized product is bound by arithmetic too, so it must come out even among the multiprocessors: a workgroup has
// one panel. Where there are plenty, its threads take at least two blocks each, which halves the work of combining
// them.
void lay_out_panels(KernelDraft& draft, std::span<const Access> accesses, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const int widest = std::min(widest_gpu_lanes(accesses, device.target), kPanelLanes);
  kernel.vector = whole_vectors(draft, accesses, Dim::kElement, widest, device.target);
  const std::int64_t vectors = draft.extent(Dim::kElement) / kernel.vector.lanes;
  const int size = workgroup_size(device);
  const int most_across = threads_for(vectors, 1, kMostColumnThreads);
  const int across = std::min(most_across, static_cast<int>(kPanelRows) / kernel.vector.lanes);
  ThreadLayout& layout = kernel.threads;
  layout.along_elements = vary_threads(draft, across, across, most_across);
  const bool has_plenty = vectors / layout.along_elements >= kPlentyPanelsPerUnit * device.compute_units;
  const std::int64_t sharers = ceil_divide(draft.extent(Dim::kReduced), has_plenty ? 2 : 1);
  layout.along_reduced = threads_for(sharers, 1, size / layout.along_elements);
  layout.along_elements =
      std::max(layout.along_elements, threads_within(device, kBlockedThreads) / layout.along_reduced);
  if (device.target.kind == DeviceKind::kCuda) layout.groups_per_unit = kPanelThreadsPerUnit / layout.threads();
}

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

int unroll_for(const KernelDraft& draft, std::span<const Access> accesses) {
  if (draft.blocked || is_long_program(draft)) return 1;
  const std::int64_t points = draft.extent(Dim::kElement) * draft.extent(Dim::kReduced);
  int bytes = 0;
  for (const Access& access : accesses) {
    const bool is_streamed = access.bytes >= points * item_size(access.dtype);
    if (is_streamed) bytes += item_size(access.dtype) * draft.kernel.vector.lanes;
  }
  return threads_for(kBytesInFlight / std::max(bytes, 1), 1, kMostUnroll);
}

void schedule_gpu_loop(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const std::vector<Access> accesses = accesses_of(draft);
  const std::int64_t elements = draft.extent(Dim::kElement);
  const int widest = draft.blocked ? 1 : widest_gpu_lanes(accesses, device.target);
  kernel.vector = vectorize(draft, accesses, Dim::kElement, elements < widest ? 1 : widest, device.target);
  kernel.threads.along_elements = draft.blocked ? threads_within(device, kBlockedThreads) : workgroup_size(device);
  const std::int64_t groups = ceil_divide(elements / kernel.vector.lanes, kernel.threads.along_elements);
  const int unroll = unroll_for(draft, accesses);
  kernel.threads.unroll = groups >= unroll * enough_groups(device) ? unroll : 1;
  vary_loop(draft, device);
  kernel.groups = {ceil_divide(elements / kernel.vector.lanes, kernel.threads.along_elements * kernel.threads.unroll)};
}

void schedule_gpu_reduction(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  KernelDescription& kernel = draft.kernel;
  const std::vector<Access> accesses = accesses_of(draft);
  const bool by_rows =
      !draft.blocked && contiguous_dim(draft, accesses, {Dim::kReduced, Dim::kElement}) == Dim::kReduced;
  if (has_column_sums(kernel.stores) || (by_rows && takes_rows_in_turn(draft, device))) {
    schedule_rows_in_turn(draft, accesses, device);
    return;
  }
  const bool may_split = splitting == Splitting::kAllowed && reduction_passes(kernel).size() <= 1;
  kernel.schedule = by_rows ? Schedule::kRow : Schedule::kColumn;
  if (by_rows) {
    lay_out_rows(draft, accesses, device);
  } else if (draft.blocked) {
    lay_out_panels(draft, accesses, device);
  } else {
    lay_out_columns(draft, accesses, device, may_split);
  }

  const std::int64_t length = draft.extent(Dim::kReduced);
  const ThreadLayout& layout = kernel.threads;
  const std::int64_t results = std::int64_t{layout.along_elements} * (by_rows ? 1 : kernel.vector.lanes);
  const std::int64_t stride = std::int64_t{layout.along_reduced} * (by_rows ? kernel.vector.lanes : 1);
  const std::int64_t groups = ceil_divide(draft.extent(Dim::kElement), results);
  if (may_split && !layout.resident) {
    const std::int64_t worthwhile = length / (stride * kSerialVectors);
    // A second launch costs about as much as a few rounds of loads.
    const std::int64_t parts = worthwhile < 4 ? 1 : std::min(enough_groups(device) / groups, worthwhile);
    split_reduced_dim(draft, std::max(parts, length / (stride * kLongestSerialSum)), stride * layout.unroll);
  }
  kernel.groups = {groups * draft.extent(Dim::kBatch) * layout.cluster};

  const std::int64_t steps = length / draft.extent(Dim::kBatch) / (stride * layout.unroll);
  if (device.is_software && steps * std::ssize(reduction_passes(kernel)) > kMostSoftwareSteps) {
    throw Error(ErrorCode::kUnsupported, absl::StrCat(device.name, " cannot run the loop that a reduction over ",
                                                      length, " elements needs here; use the CPU"));
  }
}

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
