#include "fusers/kernels/summary.h"

#include "absl/strings/str_cat.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "ir/attention_layout.h"

namespace sinter {
namespace {

std::string describe_unit_of_work(const KernelDraft& draft) {
  const KernelDescription& kernel = draft.kernel;
  if (!kernel.row_span.is(0) && kernel.tile.depth > 0) {
    return absl::StrCat(kernel.row_span.value, "x", kernel.group_span.value, "x", kernel.tile.depth, " tiles");
  }
  if (!kernel.row_span.is(0)) {
    return absl::StrCat(kernel.vector.lanes, " lanes, ", kernel.tile.rows > 0 ? "in transposed tiles" : "in lines");
  }
  if (kernel.tile.rows > 0) {
    return absl::StrCat(kernel.tile.rows, "x", kernel.tile.columns, "x", kernel.tile.depth, " tiles");
  }
  if (draft.blocked && kernel.schedule == Schedule::kLoop) return "a block to a thread";
  return absl::StrCat(kernel.vector.lanes, kernel.vector.lanes == 1 ? " lane" : " lanes");
}

}  // namespace

std::string summarize(const KernelDraft& draft) {
  const KernelDescription& kernel = draft.kernel;
  std::string text = absl::StrCat(std::string(name(kernel.schedule)), " kernel, ", describe_unit_of_work(draft));
  if (draft.blocked && kernel.schedule != Schedule::kLoop) absl::StrAppend(&text, ", a quantized block at a time");
  if (kernel.has(ExprKind::kByteDot)) absl::StrAppend(&text, ", in integers");
  if (!kernel.pipeline.windows.empty()) absl::StrAppend(&text, ", of windows");
  if (kernel.pipeline.teams > 1) absl::StrAppend(&text, ", two teams");
  if (kernel.pipeline.sweeps.is(2)) absl::StrAppend(&text, ", only if a sum is not finite");
  if (draft.variant != 0 && kernel.threads.threads() > 1) {
    absl::StrAppend(&text, ", ", kernel.threads.along_elements, "x", kernel.threads.along_reduced, " threads");
    if (kernel.tile.stages > 0) absl::StrAppend(&text, ", ", kernel.tile.stages, " stages");
    if (kernel.tile.rows == 0) absl::StrAppend(&text, ", unrolled by ", kernel.threads.unroll);
  }
  if (draft.variant != 0) {
    absl::StrAppend(&text, ", ", kernel.groups.value, kernel.groups.value == 1 ? " workgroup" : " workgroups");
  }
  if (kernel.vector.is_peeled()) absl::StrAppend(&text, ", peeled");
  if (kernel.threads.resident) absl::StrAppend(&text, ", rows in registers");
  if (kernel.row_tile != kNoExpr) absl::StrAppend(&text, ", by way of a shared tile");
  if (kernel.threads.copied > 0) absl::StrAppend(&text, ", rows in shared memory");
  if (kernel.threads.cluster > 1) absl::StrAppend(&text, ", clusters of ", kernel.threads.cluster);
  if (kernel.threads.resident && !kernel.group_span.is(0)) absl::StrAppend(&text, ", many in turn");
  if (has_column_sums(kernel.stores)) absl::StrAppend(&text, ", with column sums");
  if (kernel.schedule == Schedule::kAttention && is_streamed(kernel)) absl::StrAppend(&text, ", streamed");
  if (!kernel.part_span.is(0)) {
    absl::StrAppend(&text, ", ", ceil_divide(draft.extent(Dim::kReduced), kernel.part_span.value), " parts");
  }
  return text;
}

}  // namespace sinter
