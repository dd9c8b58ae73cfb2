// Schedule parameters for CUDA and Vulkan.
#include <algorithm>
#include <bit>
#include <numeric>

#include "fusers/kernels/scheduling.h"
#include "fusers/kernels/vectorization.h"

namespace sinter {
namespace {

// Large enough to fill a multiprocessor with a few workgroups, and small enough to leave registers to each thread.
constexpr int kWorkgroupSize = 256;
// Workgroups for each multiprocessor below which a kernel gives each thread less, or splits its reduction.
constexpr int kGroupsPerUnit = 16;
// Bytes that each thread should have in flight to cover the latency of memory.
constexpr int kBytesInFlight = 128;
constexpr int kMostUnroll = 4;
// Unrolling a program longer than this costs more in registers and compile time than it gains.
constexpr std::size_t kLongProgram = 96;
// The elements of a row that a thread keeps in registers. Fewer would mean more threads, and so more combining.
constexpr int kResidentElements = 32;
// The most threads to a row; any more would have too few registers each.
constexpr int kMostRowThreads = 512;
// The vectors that a thread should reduce by itself before it is worth adding threads, or parts, along the reduction.
constexpr int kSerialVectors = 16;
// Threads across a column kernel's results: at most a subgroup, and at least enough to use the sectors that they load.
constexpr int kMostColumnThreads = 32;
constexpr int kFewestColumnThreads = 4;
// The shared memory that every Vulkan device has.
constexpr int kPortableSharedBytes = 16384;

// Four warps, so that two workgroups fit a multiprocessor and one's epilogue overlaps the other's products.
constexpr int kTensorCoreThreads = 128;

int workgroup_size(const DeviceProperties& device) {
  return std::min(kWorkgroupSize, static_cast<int>(std::bit_floor<unsigned>(device.max_workgroup_size)));
}

std::int64_t enough_groups(const DeviceProperties& device) {
  return std::int64_t{kGroupsPerUnit} * device.compute_units;
}

// The least power of two that is `wanted` or more, within the limits.
int threads_for(std::int64_t wanted, int least, int most) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(wanted, least, most)));
}

int unroll_for(const KernelDraft& draft, std::span<const Access> accesses) {
  if (draft.kernel.exprs.size() > kLongProgram) return 1;
  const std::int64_t points = draft.extent(Dim::kElement) * draft.extent(Dim::kReduced);
  int bytes = 0;
  for (const Access& access : accesses) {
    const bool is_streamed = access.bytes >= points * item_size(access.dtype);
    if (is_streamed) bytes += item_size(access.dtype) * draft.kernel.vector.lanes;
  }
  return threads_for(kBytesInFlight / std::max(bytes, 1), 1, kMostUnroll);
}

// Vectors that divide the extent, so that none is partly outside it.
Vectorization whole_vectors(const KernelDraft& draft, std::span<const Access> accesses, Dim dim, int most,
                            const Target& target) {
  return vectorize(draft, accesses, dim, static_cast<int>(std::gcd<std::int64_t>(most, draft.extent(dim))), target);
}

// The size of the largest value that threads exchange.
int accumulator_bytes(const KernelDescription& kernel) {
  const auto is_wide = [](const Expr& expr) { return expr.kind == ExprKind::kReduce && item_size(expr.dtype) == 8; };
  return std::ranges::any_of(kernel.exprs, is_wide) ? 8 : 4;
}

void lay_out_rows(KernelDraft& draft, const DeviceProperties& device, int unroll, bool several_passes) {
  const int lanes = draft.kernel.vector.lanes;
  const std::int64_t length = draft.extent(Dim::kReduced);
  const std::int64_t vectors = length / lanes;
  const int size = workgroup_size(device);
  const int most = std::min(kMostRowThreads, static_cast<int>(std::bit_floor<unsigned>(device.max_workgroup_size)));
  ThreadLayout& layout = draft.kernel.threads;
  layout.resident = several_passes && length <= std::int64_t{most} * kResidentElements;
  if (layout.resident) {
    const std::int64_t filling = std::min<std::int64_t>(vectors, device.target.subgroup_size);
    layout.along_reduced = threads_for(std::max(ceil_divide(length, kResidentElements), filling), 1, most);
    layout.unroll = static_cast<int>(ceil_divide(vectors, layout.along_reduced));
  } else {
    // A whole workgroup, a subgroup or less to a row: few enough classes that new lengths rarely need new kernels.
    const int subgroup = std::min(size, 32);
    const bool few_rows = draft.extent(Dim::kElement) * subgroup < enough_groups(device) * size;
    const bool is_long = vectors > std::int64_t{subgroup} * (few_rows ? 1 : kSerialVectors);
    layout.along_reduced = is_long ? size : (vectors > kFewestColumnThreads * 4 ? subgroup : kFewestColumnThreads);
    if (several_passes) layout.along_reduced = most;
    layout.unroll = unroll;
  }
  layout.along_elements = std::max(1, size / layout.along_reduced);
}

void lay_out_columns(KernelDraft& draft, const DeviceProperties& device, int unroll, bool will_split) {
  const std::int64_t vectors = draft.extent(Dim::kElement) / draft.kernel.vector.lanes;
  const std::int64_t length = draft.extent(Dim::kReduced);
  const int size = workgroup_size(device);
  ThreadLayout& layout = draft.kernel.threads;
  const std::int64_t spread = will_split ? vectors : vectors / device.compute_units;
  layout.along_elements =
      threads_for(std::min(vectors, std::max<std::int64_t>(spread, kFewestColumnThreads)), 1, kMostColumnThreads);
  layout.along_reduced = threads_for(ceil_divide(length, unroll), 1, size / layout.along_elements);
  layout.along_elements = size / layout.along_reduced;
  layout.unroll = unroll;
}

}  // namespace

void schedule_gpu_loop(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const std::vector<Access> accesses = accesses_of(draft);
  const std::int64_t elements = draft.extent(Dim::kElement);
  const int widest = widest_gpu_lanes(accesses, device.target);
  kernel.vector = vectorize(draft, accesses, Dim::kElement, elements < widest ? 1 : widest, device.target);
  kernel.threads.along_elements = workgroup_size(device);
  const std::int64_t groups = ceil_divide(elements / kernel.vector.lanes, kernel.threads.along_elements);
  const int unroll = unroll_for(draft, accesses);
  kernel.threads.unroll = groups >= unroll * enough_groups(device) ? unroll : 1;
  kernel.groups = {ceil_divide(groups, kernel.threads.unroll)};
}

void schedule_gpu_reduction(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  KernelDescription& kernel = draft.kernel;
  const std::vector<Access> accesses = accesses_of(draft);
  const Dim dim = contiguous_dim(draft, accesses, {Dim::kReduced, Dim::kElement});
  const bool by_rows = dim == Dim::kReduced;
  const bool several_passes = reduction_passes(kernel).size() > 1;
  const bool may_split = splitting == Splitting::kAllowed && !several_passes;

  int widest = widest_gpu_lanes(accesses, device.target);
  if (!by_rows) widest = std::min(widest, kPortableSharedBytes / (workgroup_size(device) * accumulator_bytes(kernel)));
  kernel.schedule = by_rows ? Schedule::kRow : Schedule::kColumn;
  kernel.vector = whole_vectors(draft, accesses, dim, widest, device.target);
  const int unroll = unroll_for(draft, accesses);
  const std::int64_t length = draft.extent(Dim::kReduced);
  if (by_rows) {
    lay_out_rows(draft, device, unroll, several_passes);
  } else {
    const int threads = workgroup_size(device) / kFewestColumnThreads;
    lay_out_columns(draft, device, unroll, may_split && length > std::int64_t{threads} * kSerialVectors);
  }

  const ThreadLayout& layout = kernel.threads;
  const std::int64_t results = std::int64_t{layout.along_elements} * (by_rows ? 1 : kernel.vector.lanes);
  const std::int64_t stride = std::int64_t{layout.along_reduced} * (by_rows ? kernel.vector.lanes : 1);
  const std::int64_t groups = ceil_divide(draft.extent(Dim::kElement), results);
  if (may_split) {
    const std::int64_t worthwhile = length / (stride * kSerialVectors);
    // A second launch costs about as much as a few rounds of loads.
    const std::int64_t parts = worthwhile < 4 ? 1 : std::min(enough_groups(device) / groups, worthwhile);
    split_reduced_dim(draft, std::max(parts, length / (stride * kLongestSerialSum)), stride * layout.unroll);
  }
  kernel.groups = {groups * draft.extent(Dim::kBatch)};
}

void schedule_gpu_matmul(KernelDraft& draft, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const Expr& product = kernel.exprs[kernel.product()];
  const bool tensor_cores = device.target.kind == DeviceKind::kCuda && is_half(product.dtype);
  const bool wide_elements = item_size(product.dtype) == 8;
  kernel.schedule = tensor_cores ? Schedule::kTensorCore : Schedule::kMatmul;

  // The largest tile that still gives every multiprocessor work, and that is not mostly outside the matrix.
  const int smallest = tensor_cores ? 64 : 32;
  const int largest = wide_elements || device.is_software ? 64 : 128;
  const auto fitting = [&](Dim dim) { return threads_for(draft.extent(dim), smallest, largest); };
  MatmulTile& tile = kernel.tile;
  tile.rows = fitting(Dim::kRow);
  tile.columns = fitting(Dim::kElement);
  while (tile_count(draft, tile.rows, tile.columns) < device.compute_units && tile.rows + tile.columns > 2 * smallest) {
    (tile.rows >= tile.columns ? tile.rows : tile.columns) /= 2;
  }
  tile.depth = tensor_cores ? 64 : (wide_elements || tile.rows + tile.columns > 128 ? 8 : 16);

  const int widest = tensor_cores ? 8 : (wide_elements ? 2 : 4);
  const auto reading = [&](int side, Dim outer) {
    const std::vector<Access> loads = loads_of(draft, {&product.operands[side], 1});
    return whole_vectors(draft, loads, contiguous_dim(draft, loads, {Dim::kReduced, outer}), widest, device.target);
  };
  tile.left = reading(0, Dim::kRow);
  tile.right = reading(1, Dim::kElement);
  const std::vector<Access> epilogue = accesses_of(draft);
  kernel.vector =
      whole_vectors(draft, epilogue, Dim::kElement, widest_gpu_lanes(epilogue, device.target), device.target);
  kernel.threads.along_elements = tensor_cores ? kTensorCoreThreads : workgroup_size(device);
  kernel.groups = {tile_count(draft, tile.rows, tile.columns)};
}

}  // namespace sinter
