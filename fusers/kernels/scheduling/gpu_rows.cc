#include "fusers/kernels/scheduling/gpu_rows.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/gpu_variants.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "ir/binary.h"
#include "ir/lanes.h"
#include "sinter/cost_model.h"

namespace sinter {
namespace {

// The elements of a row that a thread keeps in registers. Fewer would mean more threads, and so more combining.
constexpr int kResidentElements = 32;
// The most threads to a resident row; any more would have too few registers each.
constexpr int kMostRowThreads = 512;
constexpr std::int64_t kTinyRow = 256;
constexpr std::int64_t kTinyPoints = 8192;

// Shorter rows share a workgroup of this size. A larger one waits longer at its barriers.
constexpr int kSharingThreads = 128;

// When rows go in turn, a thread holds this many vectors of this row and of the next, and sums or a common row besides.
constexpr int kVectorsInTurn = 4;
// A common row that is shorter costs too little to be worth sharing.
constexpr std::int64_t kShortestRowInTurn = 32;
// The rows that a thread takes, so that its common work is a small part of the whole, unless that leaves the device
// idle.
constexpr std::int64_t kUsualTurns = 4;
// Each workgroup stores its partial sums, so there are just enough to fill the device, and each has many rows.
constexpr std::int64_t kSummingGroupsPerUnit = 2;
constexpr std::int64_t kFewestSummedRows = 4;

// Rows go through a tile if their own vectors would be shorter than this.
constexpr int kLeastVectorBytes = 8;
// A longer row is peeled, since its edges are then a small part of it.
constexpr std::int64_t kLongestTiledRow = 512;
// A tile's rows and a thread's elements are multiples of this, so that vectors fit both.
constexpr int kTileStep = 4;

// Past these lengths shared memory is better than registers, which would leave room for too few workgroups.
constexpr std::int64_t kLongestUncopiedRow = 8192;
constexpr std::int64_t kLongestUncopiedPeeledRow = 2048;
// The threads that a multiprocessor has registers for, and the vectors of its copy that each reads at once.
constexpr int kThreadsPerUnit = 1024;
constexpr int kCopiedUnroll = 2;
// A cluster waits for its slowest member at each pass, so a multiprocessor should hold this many members.
constexpr std::int64_t kMembersPerUnit = 3;
// What a row kernel may need to combine its threads.
constexpr std::int64_t kCombiningBytes = 8 << 10;

int most_row_threads(const DeviceProperties& device) { return threads_within(device, kMostRowThreads); }

// Such a kernel takes as long as its launch, so it is better shared by many lengths than fitted to one.
bool is_tiny(const KernelDraft& draft) {
  return draft.extent(Dim::kReduced) <= kTinyRow &&
         draft.extent(Dim::kElement) * draft.extent(Dim::kReduced) <= kTinyPoints;
}

// The next power of two, or three quarters of it if that is enough.
int size_class(std::int64_t count) {
  const int power = threads_for(count, 1, 1 << 20);
  return 4 * count <= 3 * std::int64_t{power} ? power / 4 * 3 : power;
}

// Keeps a row in the registers of `layout.along_reduced` threads. `class_of` rounds up the vectors of each.
void make_resident(KernelDraft& draft, const auto& class_of) {
  ThreadLayout& layout = draft.kernel.threads;
  const int lanes = draft.kernel.vector.lanes;
  const std::int64_t length = draft.extent(Dim::kReduced);
  layout.resident = true;
  layout.unroll = static_cast<int>(class_of(ceil_divide(length / lanes, layout.along_reduced)));
  if (is_tiny(draft)) return;
  layout.filled =
      static_cast<int>((length - (draft.kernel.vector.is_peeled() ? lanes - 1 : 0)) / lanes / layout.along_reduced);
  while (layout.filled > 0 && class_of(layout.filled) != layout.filled) --layout.filled;
}

// The index `element * length + reduced`, if there is one.
ExprId dense_index(const KernelDraft& draft) {
  const std::vector<Expr>& exprs = draft.kernel.exprs;
  const auto is_dense = [&](const Expr& sum) {
    const auto has_term = [&](Dim dim, std::int64_t factor) {
      for (std::size_t i = 0; i < sum.operands.size(); ++i) {
        const Expr& term = exprs[sum.operands[i]];
        if (term.kind == ExprKind::kDimension && static_cast<Dim>(term.immediate) == dim)
          return sum.sizes[i].is(factor);
      }
      return false;
    };
    return sum.kind == ExprKind::kSum && sum.operands.size() == 2 && sum.sizes.back().is(0) &&
           has_term(Dim::kElement, draft.extent(Dim::kReduced)) && has_term(Dim::kReduced, 1);
  };
  const auto found = std::ranges::find_if(exprs, is_dense);
  return found == exprs.end() ? kNoExpr : static_cast<ExprId>(found - exprs.begin());
}

// Returns whether the rows suit a tile.
bool lay_out_tile(KernelDraft& draft, std::span<const Access> accesses, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const std::int64_t length = draft.extent(Dim::kReduced);
  const ExprId index = dense_index(draft);
  if (index == kNoExpr || is_tiny(draft) || length > kLongestTiledRow) return false;
  const int size = threads_within(device, kSharingThreads);
  const int along = threads_for(ceil_divide(length, kResidentElements), 1, size / kTileStep);
  const auto class_of = [](std::int64_t count) { return round_up(count, kTileStep); };

  bool gains = false;
  std::int64_t loaded_bytes = 0;
  std::int64_t stored_bytes = 0;
  for (const Access& access : accesses) {
    if (access.index != index) continue;
    gains |= item_size(access.dtype) * kernel.vector.lanes < kLeastVectorBytes;
    (access.is_store ? stored_bytes : loaded_bytes) += std::max(4, item_size(access.dtype));
  }
  const std::int64_t bytes = std::max(loaded_bytes, stored_bytes) * size * class_of(ceil_divide(length, along));
  if (!gains || bytes + kCombiningBytes > device.max_shared_bytes) return false;
  kernel.row_tile = index;
  kernel.vector = {Dim::kReduced, 1};
  kernel.threads = {.along_elements = size / along, .along_reduced = along};
  make_resident(draft, class_of);
  return true;
}

void lay_out_resident(KernelDraft& draft, const DeviceProperties& device) {
  ThreadLayout& layout = draft.kernel.threads;
  const int lanes = draft.kernel.vector.lanes;
  const std::int64_t vectors = draft.extent(Dim::kReduced) / lanes;
  const int subgroup = device.target.subgroup_size;
  const bool tiny = is_tiny(draft);
  // A thread takes two vectors if that still leaves it a neighbour, which halves the shuffles for each element.
  const std::int64_t spread = tiny ? subgroup : std::min<std::int64_t>(vectors < 4 ? vectors : vectors / 2, subgroup);
  layout.along_reduced =
      threads_for(std::max(ceil_divide(vectors * lanes, kResidentElements), spread), 1, most_row_threads(device));
  if (!tiny && !draft.kernel.vector.is_peeled()) {
    const int least = threads_for(ceil_divide(vectors * lanes, 2 * kResidentElements), 1, layout.along_reduced);
    layout.along_reduced =
        vary_threads(draft, layout.along_reduced, least, threads_for(vectors, 1, most_row_threads(device)));
  }
  // Workgroups start at a fixed rate, so one whose threads have a single vector each must be larger.
  const int size = vectors <= layout.along_reduced ? workgroup_size(device) : threads_within(device, kSharingThreads);
  layout.along_elements = std::max(1, size / layout.along_reduced);
  make_resident(draft, [&](std::int64_t count) { return tiny ? threads_for(count, 1, 1 << 20) : size_class(count); });
}

// Returns whether a row can wait in the shared memory of a workgroup or of a cluster.
bool lay_out_copied(KernelDraft& draft, const DeviceProperties& device) {
  std::int64_t step_bytes = 0;
  for (const ExprId load : copied_loads(draft.kernel)) step_bytes += vector_bytes(draft.kernel, load);
  if (device.target.kind != DeviceKind::kCuda || step_bytes == 0) return false;
  const std::int64_t vectors = draft.extent(Dim::kReduced) / draft.kernel.vector.lanes;
  const std::int64_t bytes = vectors * step_bytes;
  const std::int64_t room = device.max_shared_bytes;
  ThreadLayout layout{.unroll = kCopiedUnroll};
  if (has_clusters(device.target) && 2 * (bytes + kCombiningBytes) > room) {
    layout.cluster = threads_for(ceil_divide(bytes * kMembersPerUnit, room - kCombiningBytes), 1, kLargestCluster);
  }
  const std::int64_t rows = draft.extent(Dim::kElement);
  layout.cluster = std::max(layout.cluster, CostModel(device).workgroups_per_row(rows, draft.extent(Dim::kReduced)));
  const std::int64_t groups_per_unit = std::clamp<std::int64_t>(
      room / (bytes / layout.cluster), 1, ceil_divide(rows * layout.cluster, device.compute_units));
  const std::int64_t threads = std::min(kThreadsPerUnit / groups_per_unit, vectors / layout.cluster / layout.unroll);
  layout.along_reduced = threads_within(device, std::max<int>(kSharingThreads, std::bit_floor<unsigned>(threads)));
  const std::int64_t turns = ceil_divide(vectors, std::int64_t{layout.cluster} * layout.along_reduced);
  const std::int64_t copied = round_up(turns, layout.unroll);
  if ((copied * layout.along_reduced * step_bytes) + kCombiningBytes > room) return false;
  layout.copied = static_cast<int>(copied);
  draft.kernel.threads = layout;
  return true;
}

// A whole workgroup, a subgroup or less to a row: few enough classes that new lengths rarely need new kernels.
void lay_out_one_pass(KernelDraft& draft, const DeviceProperties& device) {
  ThreadLayout& layout = draft.kernel.threads;
  const std::int64_t vectors = draft.extent(Dim::kReduced) / draft.kernel.vector.lanes;
  const int size = workgroup_size(device);
  const int subgroup = std::min(size, 32);
  const bool few_rows = draft.extent(Dim::kElement) * subgroup < enough_groups(device) * size;
  const bool is_long = vectors > std::int64_t{subgroup} * (few_rows ? 1 : kSerialVectors);
  layout.along_reduced = is_long ? size : (vectors > kFewestNeighbours * 4 ? subgroup : kFewestNeighbours);
  if (!draft.kernel.vector.is_peeled()) {
    const int least = threads_for(ceil_divide(vectors, kLongestSerialSum), kFewestNeighbours, layout.along_reduced);
    layout.along_reduced = vary_threads(draft, layout.along_reduced, least, threads_for(vectors, 1, size));
  }
  layout.along_elements = size / layout.along_reduced;
}

}  // namespace

bool suits_rows_in_turn(std::int64_t rows, std::int64_t length, const DeviceProperties& device) {
  // Rows cannot be peeled if a thread is to keep its columns, so odd ones would have no vectors at all.
  return device.target.kind != DeviceKind::kCpu && rows > 1 && length % 2 == 0 && length >= kShortestRowInTurn &&
         length <= kLongestSummedRow;
}

bool takes_rows_in_turn(const KernelDraft& draft, const DeviceProperties& device) {
  const KernelDescription& kernel = draft.kernel;
  if (!suits_rows_in_turn(draft.extent(Dim::kElement), draft.extent(Dim::kReduced), device)) return false;
  const LaneAnalysis analysis(kernel.exprs, {});
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    if (kernel.exprs[id].kind == ExprKind::kReduce && !analysis.depends_on(id, Dim::kElement)) return true;
  }
  return false;
}

void schedule_rows_in_turn(KernelDraft& draft, std::span<const Access> accesses, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  ThreadLayout& layout = kernel.threads;
  const std::int64_t rows = draft.extent(Dim::kElement);
  kernel.schedule = Schedule::kRow;
  kernel.vector =
      whole_vectors(draft, accesses, Dim::kReduced, widest_gpu_lanes(accesses, device.target), device.target);
  const std::int64_t vectors = draft.extent(Dim::kReduced) / kernel.vector.lanes;
  layout.along_reduced = threads_for(ceil_divide(vectors, kVectorsInTurn), 1, most_row_threads(device));
  layout.along_elements = std::max(1, workgroup_size(device) / layout.along_reduced);
  make_resident(draft, size_class);

  const auto turns_for = [&](std::int64_t groups) { return ceil_divide(rows, groups * layout.along_elements); };
  const std::int64_t filling = turns_for(kSummingGroupsPerUnit * device.compute_units);
  const std::int64_t turns = has_column_sums(kernel.stores)
                                 ? std::max(filling, kFewestSummedRows)
                                 : std::max(turns_for(enough_groups(device)), std::min(filling, kUsualTurns));
  kernel.group_span = {std::min(turns, kLongestSerialSum) * layout.along_elements};
  kernel.groups = {ceil_divide(rows, kernel.group_span.value)};
}

void lay_out_rows(KernelDraft& draft, std::span<const Access> accesses, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const bool several_passes = reduction_passes(kernel).size() > 1;
  const int widest = several_passes && is_tiny(draft) ? 1 : widest_gpu_lanes(accesses, device.target);
  kernel.vector = whole_vectors(draft, accesses, Dim::kReduced, widest, device.target);
  if ((several_passes || !is_long_program(draft)) && lay_out_tile(draft, accesses, device)) return;
  if (!is_tiny(draft)) kernel.vector = peel_if_cheaper(draft, accesses, kernel.vector, widest, device.target);

  kernel.threads.unroll = unroll_for(draft, accesses);
  const std::int64_t length = draft.extent(Dim::kReduced) / kernel.vector.lanes * kernel.vector.lanes;
  if (!several_passes) {
    lay_out_one_pass(draft, device);
    return;
  }
  const bool is_long = length > (kernel.vector.is_peeled() ? kLongestUncopiedPeeledRow : kLongestUncopiedRow);
  if (is_long && lay_out_copied(draft, device)) return;
  if (length <= std::int64_t{most_row_threads(device)} * kResidentElements) {
    lay_out_resident(draft, device);
  } else {
    kernel.threads.along_reduced = most_row_threads(device);
    kernel.threads.cluster = CostModel(device).workgroups_per_row(draft.extent(Dim::kElement), length);
  }
}

}  // namespace sinter
