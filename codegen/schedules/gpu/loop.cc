// The loop schedule on a GPU: each thread takes a few vectors, a workgroup's width apart.
#include <vector>

#include "codegen/schedules/schedules.h"

namespace sinter::codegen {

void emit_gpu_loop(GpuBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const int lanes = kernel.vector.lanes;
  const std::int64_t stride = std::int64_t{kernel.threads.threads()} * lanes;
  const Val thread = frame.index(gpu.thread());
  const Val group = frame.index(gpu.workgroup());
  const Val count = frame.extent(Dim::kElement);
  const Val whole = count & -lanes;

  const LaneAnalysis vectors(kernel.exprs, kernel.vector);
  Point origin(frame, vectors);
  origin.hoist(roots_of(kernel.stores), Dim::kElement);
  const Val first = (group * (stride * kernel.threads.unroll)) + (thread * lanes);
  std::vector<Point> points;
  points.reserve(kernel.threads.unroll);
  for (int i = 0; i < kernel.threads.unroll; ++i) {
    points.push_back(origin.at_or_idle(Dim::kElement, first + (i * stride), whole));
  }
  store_all(points, kernel.stores);
  if (lanes == 1) return;

  // Every kernel can do a ragged end, so the element count needs no class of its own.
  gpu.when((group == 0) & (whole + thread < count), [&] {
    const LaneAnalysis scalars(kernel.exprs, {});
    const Point start(frame, scalars);
    start.at(Dim::kElement, whole + thread).store(kernel.stores);
  });
}

}  // namespace sinter::codegen
