// A scan. Short lines take one stage. Long ones are cut into parts, so that they spread over the device and so that
// rounding errors stay small: one stage sums each part, those sums are scanned in turn, and the last stage scans each
// part and adds what came before it.
#include <algorithm>
#include <bit>
#include <utility>

#include "fusers/kernels/lowering/stages.h"
#include "fusers/kernels/scheduling/gpu_sizing.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/scheduling/vectorization.h"

namespace sinter {
namespace {

// The points in one of the CPU's workgroups: enough to hide the cost of handing it to a thread.
constexpr std::int64_t kCpuGroupPoints = 1 << 15;
// Every Vulkan device allows this many, and a scan's threads share nothing beyond a subgroup.
constexpr int kGpuGroupThreads = 128;
// The threads that a multiprocessor can switch between.
constexpr std::int64_t kThreadsPerUnit = 2048;
// The elements that a thread should have of a part. With fewer, the two further launches cost more than they save.
constexpr std::int64_t kFewestPerThread = 64;
// The vectors that a thread has in flight.
constexpr int kGpuUnroll = 4;
// A row with no more vectors than this would leave most of a subgroup idle, and goes to one thread.
constexpr std::int64_t kShortRowVectors = 8;

/// What is summed.
struct Terms {
  Array values;
  std::optional<Array> keys;
};

std::int64_t part_span(const Stages& stages, const Lines& lines) {
  if (stages.on_cpu()) return std::min(lines.length, kLongestSerialSum);
  const std::int64_t threads = lines.inner == 1 ? stages.device.target.subgroup_size : 1;
  const std::int64_t parts = ceil_divide(kThreadsPerUnit * stages.device.compute_units, lines.count() * threads);
  const std::int64_t wanted = std::max(ceil_divide(lines.length, parts), kFewestPerThread * threads);
  const auto span = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(wanted));
  return std::min({lines.length, span, kLongestSerialSum});
}

void schedule_cpu_scan(KernelDraft& draft, bool by_rows, const Target& target) {
  KernelDescription& kernel = draft.kernel;
  kernel.vector =
      vectorize(draft, accesses_of(draft), Dim::kElement, by_rows ? 1 : register_lanes(f32, target), target);
  kernel.group_span = {round_up(ceil_divide(kCpuGroupPoints, draft.extent(Dim::kReduced)), kernel.vector.lanes)};
  kernel.groups = {ceil_divide(draft.extent(Dim::kElement), kernel.group_span.value)};
}

void schedule_gpu_scan(KernelDraft& draft, bool by_rows, const DeviceProperties& device) {
  KernelDescription& kernel = draft.kernel;
  const std::vector<Access> accesses = accesses_of(draft);
  const Dim dim = by_rows ? Dim::kReduced : Dim::kElement;
  kernel.vector = whole_vectors(draft, accesses, dim, widest_gpu_lanes(accesses, device.target), device.target);

  const int size = threads_within(device, kGpuGroupThreads);
  const bool shares_rows = by_rows && draft.extent(Dim::kReduced) > kShortRowVectors * kernel.vector.lanes;
  ThreadLayout& layout = kernel.threads;
  layout.along_reduced = shares_rows ? std::min(size, device.target.subgroup_size) : 1;
  layout.along_elements = size / layout.along_reduced;
  layout.unroll = device.is_software ? 1 : kGpuUnroll;
  const std::int64_t lines_per_group = std::int64_t{layout.along_elements} * (by_rows ? 1 : kernel.vector.lanes);
  kernel.groups = {ceil_divide(draft.extent(Dim::kElement), lines_per_group)};
}

// The sums of whole parts, which make lines of their own, with the last key of each. Only what has that key counts.
Terms add_part_sums(Stages& stages, const Lines& lines, const Terms& terms, const Lines& parts, std::int64_t span) {
  const DType dtype = terms.values.dtype;
  Terms sums{stages.allocate(is_half(dtype) ? f32 : dtype, parts.elements()), std::nullopt};
  Stage stage(stages, parts.elements(), span);
  IndexAlgebra& algebra = stage.algebra();
  const auto [outer, part, inner] = stage.coordinates(parts);
  const ExprId position =
      stage.position(lines, outer, algebra.scale_add(part, span, stage.along(Dim::kReduced)), inner);
  ExprId term = stage.read(terms.values, position);
  if (terms.keys) {
    const ExprId last = algebra.scale_add(part, span, algebra.constant(span - 1));
    const ExprId last_key = stage.read(*terms.keys, stage.position(lines, outer, last, inner));
    const ExprId counts = stage.apply(Op::kEqual, boolean, {stage.read(*terms.keys, position), last_key});
    term = stage.apply(Op::kWhere, dtype, {counts, term, algebra.value({ExprKind::kConstant, dtype})});
    sums.keys = stages.allocate(terms.keys->dtype, parts.elements());
    stage.write(*sums.keys, stage.along(Dim::kElement), last_key);
  }
  stage.write(sums.values, stage.along(Dim::kElement), algebra.value({ExprKind::kReduce, dtype, Op::kSum, {term}}));
  stages.add(stage.draft());
  return sums;
}

// `carries` has, for each part but the last, the running sum and the key at its end. With no `result`, these are the
// sums of the core, and what is stored is the segment's outputs.
KernelDraft draft_scan(const Stages& stages, const Lines& lines, const Terms& terms, const std::optional<Array>& result,
                       std::int64_t span, const std::optional<Terms>& carries) {
  const DType dtype = terms.values.dtype;
  const Lines parts{lines.outer, ceil_divide(lines.length, span), lines.inner};
  Stage stage(stages, parts.elements(), span);
  IndexAlgebra& algebra = stage.algebra();
  const auto [outer, part, inner] = stage.coordinates(parts);
  const ExprId coordinate = algebra.scale_add(part, span, stage.along(Dim::kReduced));
  const ExprId position = stage.position(lines, outer, algebra.clamp(coordinate, lines.length), inner);
  Expr scan{ExprKind::kScan, dtype, Op::kScan, {stage.read(terms.values, position)}};
  if (terms.keys) scan.operands.push_back(stage.read(*terms.keys, position));
  ExprId sum = algebra.value(scan);

  if (carries) {
    const Lines earlier{parts.outer, parts.length - 1, parts.inner};
    const ExprId previous = algebra.clamp(algebra.scale_add(part, 1, algebra.constant(-1)), earlier.length);
    const ExprId source = stage.position(earlier, outer, previous, inner);
    ExprId is_fresh = stage.below(part, 1);
    if (carries->keys) {
      const ExprId differs =
          stage.apply(Op::kNotEqual, boolean, {stage.read(*carries->keys, source), scan.operands[1]});
      is_fresh = stage.apply(Op::kOr, boolean, {is_fresh, differs});
    }
    const ExprId carried = stage.apply(Op::kAdd, dtype, {stage.read(carries->values, source), sum});
    sum = stage.apply(Op::kWhere, dtype, {is_fresh, sum, carried});
  }

  std::int64_t output = 0;
  for (ExprId value : result ? std::vector{sum} : stage.outputs_at(position, sum)) {
    if (lines.length % span != 0) value = stage.guarded(value, stage.below(coordinate, lines.length));
    stage.write(result ? *result : stages.result(output++), position, value, /*at_every_point=*/true);
  }
  return stage.draft();
}

// Each level of the recursion has lines that are at least `kFewestPerThread` times shorter.
void add_scan(Stages& stages, const Lines& lines, const Terms& terms, const std::optional<Array>& result) {
  const std::int64_t span = part_span(stages, lines);
  const Lines parts{lines.outer, ceil_divide(lines.length, span) - 1, lines.inner};
  std::optional<Terms> carries;
  if (parts.length > 0) carries = add_part_sums(stages, lines, terms, parts, span);
  if (carries && parts.length > 1) {
    const Array running = stages.allocate(carries->values.dtype, parts.elements());
    add_scan(stages, parts, *carries, running);
    carries->values = running;
  }

  KernelDraft draft = draft_scan(stages, lines, terms, result, span, carries);
  draft.kernel.schedule = Schedule::kScan;
  if (stages.on_cpu()) {
    schedule_cpu_scan(draft, lines.inner == 1, stages.device.target);
  } else {
    schedule_gpu_scan(draft, lines.inner == 1, stages.device);
  }
  stages.drafts.push_back(std::move(draft));
}

}  // namespace

void add_scan(Stages& stages) {
  Terms terms{stages.operand(0), std::nullopt};
  if (stages.core().operands.size() > 1) terms.keys = stages.operand(1);
  add_scan(stages, lines_of(stages.core()), terms, std::nullopt);
}

}  // namespace sinter
