// The loop schedule on the CPU: each workgroup walks a span of the elements.
#include "codegen/schedules/cpu_walk.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {

void emit_cpu_loop(const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const Val span = frame.size(kernel.group_span);
  const Val begin = frame.index(frame.builder().workgroup()) * span;
  const LaneAnalysis lanes(kernel.exprs, kernel.vector);
  Point origin(frame, lanes);
  origin.hoist(roots_of(kernel.stores), Dim::kElement);
  walk(origin, Dim::kElement, begin, min(begin + span, frame.extent(Dim::kElement)), kernel.vector.lanes,
       [&](Point& point, const Val&) { point.store(kernel.stores); });
}

}  // namespace sinter::codegen
