// Schedule parameters for a GPU's loops and reductions.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "fusers/kernels/scheduling/gpu_rows.h"
#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/gpu_variants.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/scheduling/vectorization.h"
#include "ir/block_format.h"

namespace sinter {
namespace {

// Bytes that each thread should have in flight to cover the latency of memory.
constexpr int kBytesInFlight = 128;
// A thread that has a block takes many registers, which smaller workgroups share out with less waste.
constexpr int kBlockedThreads = 128;
// Threads across a column kernel's results: at most a subgroup.
constexpr int kMostColumnThreads = 32;
// With fewer workgroups to a multiprocessor, long columns have too few bytes in flight.
constexpr std::int64_t kColumnGroupsPerUnit = 2;
// The vectors of so many threads are one sector.
constexpr int kSectorThreads = 2;
// A thread of a quantized product has so many rows. The assembler would give it 200 registers, and so leave too few
// threads to cover the latency of memory; this many leave it 128.
constexpr int kPanelLanes = 4;
constexpr int kPanelThreadsPerUnit = 512;
constexpr std::int64_t kPlentyPanelsPerUnit = 8;
// The shared memory that every Vulkan device has.
constexpr int kPortableSharedBytes = 16384;

// The size of the largest value that threads exchange.
int accumulator_bytes(const KernelDescription& kernel) {
  const auto is_wide = [](const Expr& expr) { return expr.kind == ExprKind::kReduce && item_size(expr.dtype) == 8; };
  return std::ranges::any_of(kernel.exprs, is_wide) ? 8 : 4;
}

// So many columns fill a device without being split into parts, which would take a second launch.
bool has_many_columns(const KernelDraft& draft) {
  return !draft.blocked && draft.extent(Dim::kElement) > kLongestSummedRow;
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
  std::int64_t spread = vectors / device.compute_units;
  if (may_split && is_long) spread = has_many_columns(draft) ? spread / kColumnGroupsPerUnit : vectors;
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
    const std::int64_t worthwhile = !by_rows && has_many_columns(draft) ? 1 : length / (stride * kSerialVectors);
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

}  // namespace sinter
