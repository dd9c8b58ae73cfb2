// The row and column schedules on the CPU. Each workgroup takes a span of the results, and walks the reduced dimension
// once for each pass. A row is still in cache for the later ones.
#include "codegen/schedules/accumulators.h"
#include "codegen/schedules/cpu_walk.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {

void emit_cpu_reduction(const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const bool by_rows = kernel.schedule == Schedule::kRow;
  const int lanes = kernel.vector.lanes;
  const Val results = frame.extent(Dim::kElement);
  const Val span = frame.size(kernel.group_span);
  const ReductionPart part(frame, ceil_divide(results, span));
  const Val begin = part.group * span;

  const LaneAnalysis analysis(kernel.exprs, kernel.vector);
  const Point origin(frame, analysis);
  const Point in_part = origin.at(Dim::kBatch, part.number);
  walk(in_part, Dim::kElement, begin, min(begin + span, results), by_rows ? 1 : lanes, [&](Point& result, const Val&) {
    for (const ReductionPass& pass : reduction_passes(kernel)) {
      const Accumulators accumulators(frame, pass);
      accumulators.hoist(result);
      const Vals state =
          walk(result, Dim::kReduced, part.begin, part.end, by_rows ? lanes : 1, accumulators.identity(lanes),
               [&](Point& point, const Val&, const Vals& so_far) { return accumulators.visit(so_far, {&point, 1}); });
      accumulators.define(result, by_rows ? accumulators.fold_lanes(state) : state);
    }
    result.store(result_stores(kernel));
  });
}

}  // namespace sinter::codegen
