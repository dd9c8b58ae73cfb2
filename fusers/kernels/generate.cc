// The path from a segment to the kernels that compute it.
#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fusers/kernels/draft.h"
#include "fusers/kernels/lowering/lowering.h"
#include "fusers/kernels/lowering/small_rows.h"
#include "fusers/kernels/lowering/stages.h"
#include "fusers/kernels/rewriting/aligned_operands.h"
#include "fusers/kernels/rewriting/attention_splitting.h"
#include "fusers/kernels/rewriting/blocking.h"
#include "fusers/kernels/rewriting/cpu_grids.h"
#include "fusers/kernels/rewriting/padded_rows.h"
#include "fusers/kernels/rewriting/quantized_products.h"
#include "fusers/kernels/rewriting/query_groups.h"
#include "fusers/kernels/rewriting/splitting.h"
#include "fusers/kernels/rewriting/thin_products.h"
#include "fusers/kernels/rewriting/unrolling.h"
#include "fusers/kernels/scheduling/pipelined.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/sequence.h"
#include "fusers/kernels/summary.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

// A thread does all the loads of a point before its stores. So an input may be overwritten if it is read only at the
// index of the store, and no later pass reads it again.
std::vector<Overwrite> find_overwrites(const KernelDraft& draft) {
  const KernelDescription& kernel = draft.kernel;
  std::vector<Store> last_stores;
  if (kernel.schedule == Schedule::kLoop && !draft.blocked) last_stores = kernel.stores;
  if (const auto passes = reduction_passes(kernel); !passes.empty()) last_stores = passes.back().stores;

  std::vector<std::vector<const Expr*>> loads(draft.buffers.size());
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == ExprKind::kLoad) loads[expr.immediate].push_back(&expr);
  }
  std::vector<Overwrite> overwrites;
  for (const Store& store : last_stores) {
    // Every thread loads a lone element, and one that came late would check the new value as a take's index.
    if (draft.buffers[store.buffer].bytes == item_size(store.dtype)) continue;
    for (std::size_t buffer = 0; buffer < loads.size(); ++buffer) {
      if (loads[buffer].size() != 1) continue;
      const Expr& load = *loads[buffer][0];
      if (load.operands[0] == store.index && item_size(load.dtype) == item_size(store.dtype)) {
        overwrites.push_back({draft.buffers[buffer].index, draft.buffers[store.buffer].index});
      }
    }
  }
  return overwrites;
}

void check_support(const KernelDraft& draft, const DeviceProperties& device) {
  if (!device.target.has_f64 && std::ranges::count(draft.kernel.exprs, f64, &Expr::dtype) > 0) {
    throw Error(ErrorCode::kUnsupported, device.name + " cannot compute in f64");
  }
  if (has_column_sums(draft.kernel.stores) &&
      !suits_column_sums(draft.extent(Dim::kElement), draft.extent(Dim::kReduced), device)) {
    throw Error(ErrorCode::kUnsupported, "generate_kernels: " + device.name +
                                             " has no kernel that reduces both the rows and the columns of this shape");
  }
}

void append(KernelSequence& sequence, KernelDraft draft, const DeviceProperties& device) {
  absl::StrAppend(&sequence.summary, sequence.launches.empty() ? "" : "; then ", summarize(draft));
  const Schedule schedule = draft.kernel.schedule;
  sequence.is_plain &= schedule == Schedule::kLoop || schedule == Schedule::kRow || schedule == Schedule::kColumn;
  sequence.launches.push_back(generalize(std::move(draft), device.max_argument_bytes));
  const std::size_t bytes = sequence.launches.back().arguments.size();
  if (std::cmp_greater(bytes, device.max_argument_bytes)) {
    throw Error(ErrorCode::kUnsupported, absl::StrCat("a kernel needs ", bytes, " bytes of arguments, and ",
                                                      device.name, " takes ", device.max_argument_bytes));
  }
}

// Moves the program to the grid that suits it best, and returns its draft there.
KernelDraft regrid(ScalarProgram& program, const DeviceProperties& device) {
  KernelDraft draft = make_draft(program);
  const auto move_to = [&](std::optional<ScalarProgram> moved) {
    if (!moved) return;
    program = std::move(*moved);
    draft = make_draft(program);
  };
  check_support(draft, device);
  if (program.blocked) return draft;
  if (draft.kernel.has(ExprKind::kScore)) {
    if (const auto misfit = attention_misfit(program.extents, draft.kernel.scores().size(), device)) {
      throw Error(ErrorCode::kUnsupported, "generate_kernels: " + *misfit);
    }
    move_to(group_queries(program));
    return draft;
  }
  move_to(write_out_blocks(program, draft, device));
  if (program.blocked) return draft;
  move_to(thin_product_as_reduction(program, draft, device));
  if (draft.kernel.has(ExprKind::kProduct) && draft.kernel.has(ExprKind::kReduce)) {
    throw Error(ErrorCode::kUnsupported,
                "generate_kernels: only a matrix-vector product on a GPU can share its kernel with a reduction");
  }
  if (is_worth_unrolling(draft)) move_to(unroll_reductions(program));
  move_to(regrid_for_cpu(program, draft, device));
  if (std::optional<KernelDraft> blocked = block_loop(program, draft, device)) return std::move(*blocked);
  return draft;
}

// Returns false if scheduling has no such variant.
// NOLINTNEXTLINE(misc-no-recursion): once, for a copy of an operand, or the kernel that adds up partial results.
bool add_kernels(KernelSequence& sequence, ScalarProgram program, const DeviceProperties& device, int variant = 0) {
  KernelDraft draft = regrid(program, device);
  if (std::vector<ScalarProgram> copies = align_operands(program, draft, device); !copies.empty()) {
    for (ScalarProgram& copy : copies) add_kernels(sequence, std::move(copy), device);
    sequence.overwrites.clear();
    sequence.scratch_bytes = scratch_end(program.buffers);
    draft = make_draft(program);
  }
  const bool may_split = !program.blocked && !std::ranges::all_of(program.stores, &Store::at_every_point);
  if (!schedule_variant(draft, device, may_split ? Splitting::kAllowed : Splitting::kForbidden, variant)) return false;

  const std::int64_t parts = matmul_parts(draft, device);
  if (has_column_sums(program.stores)) {
    SplitColumnSums split = split_column_sums(std::move(program), draft);
    sequence.scratch_bytes = scratch_end(split.combining.buffers);
    append(sequence, std::move(split.partial), device);
    KernelDraft combining = regrid(split.combining, device);
    schedule(combining, device, Splitting::kForbidden);
    append(sequence, std::move(combining), device);
  } else if (draft.kernel.has(ExprKind::kSoftmax) && !draft.kernel.part_span.is(0)) {
    SplitAttention split = split_attention(program, draft.kernel.part_span.value);
    schedule(split.partial, device, Splitting::kForbidden);
    sequence.scratch_bytes = scratch_end(split.combining.buffers);
    append(sequence, std::move(split.partial), device);
    add_kernels(sequence, std::move(split.combining), device);
  } else if (parts > 1 || !draft.kernel.part_span.is(0)) {
    SplitReduction split = parts > 1 ? split_matmul(program, parts) : split_reduction(std::move(program), draft);
    if (parts > 1) schedule_variant(split.partial, device, Splitting::kForbidden, draft.depth_parts > 1 ? 0 : variant);
    schedule(split.combining, device, Splitting::kForbidden);
    sequence.scratch_bytes = split.scratch_bytes;
    append(sequence, std::move(split.partial), device);
    append(sequence, std::move(split.combining), device);
  } else if (std::optional<KernelDraft> careful = careful_launch_after(draft)) {
    sequence.scratch_bytes = scratch_end(draft.buffers);
    append(sequence, std::move(draft), device);
    append(sequence, std::move(*careful), device);
  } else {
    if (sequence.launches.empty()) sequence.overwrites = find_overwrites(draft);
    append(sequence, std::move(draft), device);
  }
  return true;
}

std::unique_ptr<Operation> operation_of(ScalarProgram program, const DeviceProperties& device, int variant) {
  KernelSequence sequence;
  return add_kernels(sequence, std::move(program), device, variant) ? make_operation(std::move(sequence)) : nullptr;
}

KernelSequence sequence_of(Stages stages) {
  KernelSequence sequence{.scratch_bytes = stages.scratch_bytes};
  if (stages.copy) {
    sequence.copy = static_cast<int>(*stages.copy);
    sequence.overwrites = find_overwrites(stages.drafts[*stages.copy]);
  }
  for (KernelDraft& draft : stages.drafts) {
    check_support(draft, stages.device);
    append(sequence, std::move(draft), stages.device);
  }
  return sequence;
}

}  // namespace

std::unique_ptr<Operation> generate_kernels(const Graph& graph, const Segment& segment,
                                            const DeviceProperties& device) {
  return generate_variant(graph, segment, device, 0);
}

std::unique_ptr<Operation> generate_variant(const Graph& graph, const Segment& segment, const DeviceProperties& device,
                                            int variant) {
  if (variant < 0) {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("generate_variant: the variant ", variant, " is negative"));
  }
  if (has_stages(graph, segment)) {
    return variant == 0 ? make_operation(sequence_of(draft_stages(graph, segment, device))) : nullptr;
  }
  return operation_of(lower(graph, segment), device, variant);
}

std::unique_ptr<Operation> generate_with_padded_rows(const Graph& graph, const Segment& segment,
                                                     const DeviceProperties& device, int variant,
                                                     const std::set<NodeId>& padded) {
  if (has_stages(graph, segment)) return nullptr;
  std::optional<ScalarProgram> program = lower(graph, segment);
  const auto is_padded = [&](NodeId id) { return padded.contains(id); };
  if (std::ranges::any_of(segment.inputs, is_padded) || std::ranges::any_of(segment.outputs, is_padded)) {
    program = pad_rows(*program, graph, segment, padded);
  }
  return program ? operation_of(std::move(*program), device, variant) : nullptr;
}

std::unique_ptr<Operation> generate_small_rows(const Graph& graph, const Segment& segment,
                                               const DeviceProperties& device, int variant) {
  return operation_of(lower_small_rows(graph, segment, device), device, variant);
}

}  // namespace sinter
