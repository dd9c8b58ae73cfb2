// The row and column schedules on the CPU. Each workgroup takes a span of the results, and walks the reduced dimension
// once for each pass. A row is still in cache for the later ones.
#include <cstdint>
#include <vector>

#include "codegen/schedules/accumulators.h"
#include "codegen/schedules/cpu_walk.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

// A kernel of several passes cannot be split into parts. It reduces this many vectors at a time and then combines the
// blocks, since rounding errors grow with the number of additions into one accumulator.
constexpr std::int64_t kBlockVectors = 1024;

Vals reduce_span(const Accumulators& accumulators, const Point& result, const Val& begin, const Val& end, int step) {
  return walk(result, Dim::kReduced, begin, end, step, accumulators.identity(result.lanes()),
              [&](Point& point, const Val&, const Vals& so_far) { return accumulators.visit(so_far, {&point, 1}); });
}

Vals reduce_in_blocks(const Accumulators& accumulators, const Point& result, const Val& begin, const Val& end,
                      int step) {
  const std::int64_t block = kBlockVectors * step;
  return begin.builder().loop(
      begin, end, block, accumulators.identity(result.lanes()), [&](const Val& at, const Vals& so_far) {
        return accumulators.combine({so_far, reduce_span(accumulators, result, at, min(at + block, end), step)});
      });
}

}  // namespace

void emit_cpu_reduction(const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const bool by_rows = kernel.schedule == Schedule::kRow;
  const int lanes = kernel.vector.lanes;
  const Val results = frame.extent(Dim::kElement);
  const Val span = frame.size(kernel.group_span);
  const ReductionPart part(frame, ceil_divide(results, span));
  const Val begin = part.group * span;

  const std::vector<ReductionPass> passes = reduction_passes(kernel);
  const LaneAnalysis analysis(kernel.exprs, kernel.vector);
  const Point origin(frame, analysis);
  const Point in_part = origin.at(Dim::kBatch, part.number);
  walk(in_part, Dim::kElement, begin, min(begin + span, results), by_rows ? 1 : lanes, [&](Point& result, const Val&) {
    for (const ReductionPass& pass : passes) {
      const Accumulators accumulators(frame, pass);
      accumulators.hoist(result);
      const auto reduce = passes.size() > 1 && !pass.reductions.empty() ? reduce_in_blocks : reduce_span;
      const Vals state = reduce(accumulators, result, part.begin, part.end, by_rows ? lanes : 1);
      accumulators.define(result, by_rows ? accumulators.fold_lanes(state) : state);
    }
    result.store(result_stores(kernel));
  });
}

}  // namespace sinter::codegen
