#include "fusers/kernels/scheduling/scheduling.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/kernels/scheduling/gpu_rows.h"

namespace sinter {
namespace {

// A shallower matmul takes no longer than the second launch that splitting it would need.
constexpr std::int64_t kLeastSplitDepth = 8192;
constexpr std::int64_t kLeastPartDepth = 1024;
constexpr std::int64_t kFewestUnequalParts = 4;
// Each workgroup stores its partial column sums. That pays once a kernel of their own would be split into parts too.
constexpr std::int64_t kLeastSummedCpuPoints = 1 << 16;
constexpr std::int64_t kMostUnsplitGpuRows = std::int64_t{32} * kSerialVectors;
// The queries and the results of a tile must fit its scratch or shared memory.
constexpr int kLargestHead = 512;

}  // namespace

void schedule(KernelDraft& draft, const DeviceProperties& device, Splitting splitting) {
  const KernelDescription& kernel = draft.kernel;
  const bool cpu = device.target.kind == DeviceKind::kCpu;
  if (kernel.has(ExprKind::kScore)) {
    (cpu ? schedule_cpu_attention : schedule_gpu_attention)(
        draft, device, is_plain_attention(kernel) ? splitting : Splitting::kForbidden);
  } else if (kernel.has(ExprKind::kProduct) && cpu) {
    schedule_cpu_matmul(draft, device);
  } else if (kernel.has(ExprKind::kProduct)) {
    schedule_gpu_matmul(draft, device, splitting);
  } else if (kernel.has(ExprKind::kReduce) || draft.extent(Dim::kReduced) > 1) {
    (cpu ? schedule_cpu_reduction : schedule_gpu_reduction)(draft, device, splitting);
  } else {
    (cpu ? schedule_cpu_loop : schedule_gpu_loop)(draft, device);
  }
}

// The usual candidate comes first, since it says how many there are.
bool schedule_variant(KernelDraft& draft, const DeviceProperties& device, Splitting splitting, int variant) {
  KernelDraft other = variant != 0 ? draft : KernelDraft();
  schedule(draft, device, splitting);
  if (variant == 0 || variant >= draft.variant_count) return variant == 0;
  other.variant = variant;
  schedule(other, device, splitting);
  draft = std::move(other);
  return true;
}

bool is_plain_attention(const KernelDescription& kernel) {
  return kernel.has(ExprKind::kSoftmax) && !kernel.has(ExprKind::kReduce);
}

std::optional<std::string> attention_misfit(const PerDim<std::int64_t>& extents, std::size_t scores,
                                            const DeviceProperties& device) {
  if (const std::int64_t head = std::max(extents[Dim::kInner], extents[Dim::kElement]); head > kLargestHead) {
    return absl::StrCat("a head of ", head, " elements is larger than ", kLargestHead);
  }
  return device.target.kind == DeviceKind::kCpu ? std::nullopt : gpu_attention_misfit(extents, scores, device);
}

bool suits_column_sums(std::int64_t rows, std::int64_t length, const DeviceProperties& device) {
  if (device.target.kind != DeviceKind::kCpu) {
    return length > 1 && length <= kLongestSummedRow && rows > kMostUnsplitGpuRows;
  }
  return !leaves_lanes_idle(length, device.target) && length <= kLongestKeptRow && rows > 1 &&
         (rows * length >= kLeastSummedCpuPoints || rows >= 2 * kLongestSerialSum);
}

void split_reduced_dim(KernelDraft& draft, std::int64_t parts, std::int64_t step) {
  const std::int64_t length = draft.extent(Dim::kReduced);
  const std::int64_t span = round_up(ceil_divide(length, std::max<std::int64_t>(parts, 1)), step);
  if (span >= length) return;
  draft.kernel.part_span = {span};
  draft.kernel.extents[Dim::kBatch] = {ceil_divide(length, span)};
}

std::int64_t matmul_parts(const KernelDraft& draft, const DeviceProperties& device) {
  if (draft.depth_parts > 1) return draft.depth_parts;
  const std::int64_t depth = draft.extent(Dim::kReduced);
  if (draft.kernel.tile.depth == 0 || draft.kernel.has(ExprKind::kScore) || depth < kLeastSplitDepth) return 1;
  const std::int64_t filling = std::min(device.compute_units / draft.kernel.groups.value, depth / kLeastPartDepth);
  // A pipelined matmul that has found no equal parts would lose the copy engine by unequal ones.
  if (draft.kernel.schedule == Schedule::kPipelined && filling < kFewestUnequalParts) return 1;
  return std::max(filling, device.is_software ? ceil_divide(depth, kMostSoftwareSteps) : 1);
}

std::int64_t tile_count(const KernelDraft& draft, int rows, int columns) {
  return draft.extent(Dim::kBatch) * ceil_divide(draft.extent(Dim::kRow), rows) *
         ceil_divide(draft.extent(Dim::kElement), columns);
}

}  // namespace sinter
