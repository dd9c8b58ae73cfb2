// A matmul on the CPU. For each slab of the depth, a workgroup packs its columns of the right operand, which stay in
// the second-level cache, and takes its rows past them a strip at a time.
#include "codegen/schedules/cpu_slabs.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {

void emit_cpu_matmul(CpuBuilder& cpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const MatmulTile& tile = kernel.tile;
  const Type type = compute_type(kernel.exprs[kernel.product()].dtype);
  const int lanes = kernel.vector.lanes;
  const TileOrigin origin(frame);
  const TileOperand left(frame, origin, TileOperand::Side::kLeft);
  const TileOperand right(frame, origin, TileOperand::Side::kRight);
  const LeftSlab left_slab(cpu, type, lanes, kStripRows, tile.depth, left.runs_along_depth());
  const RightSlab right_slab(cpu, type, right);
  const ScratchArray all_sums(cpu, type, tile.rows * tile.columns);

  const Val depth = frame.extent(Dim::kReduced);
  const Val height = min(frame.extent(Dim::kRow) - origin.row, frame.size(kernel.row_span));
  const Stretch columns{origin.column, min(frame.extent(Dim::kElement) - origin.column, frame.size(kernel.group_span))};
  for_each_stretch(depth, tile.depth, [&](const Stretch& steps) {
    right_slab.pack(steps, columns);
    for_each_stretch(height, kStripRows, [&](const Stretch& strip) {
      const Stretch rows{origin.row + strip.first, strip.count};
      // With a single slab no sums wait for the next, so every strip can use the same memory.
      const ScratchArray sums = all_sums.from(select(depth > tile.depth, strip.first * tile.columns, 0));
      left_slab.pack(left, rows, steps);
      multiply(left_slab, {frame.index(0), rows.count}, right_slab, columns.count, steps.count,
               [&](const SumPlace& place, const Val& sum) {
                 place.put(sums, tile.columns, sum + select(steps.first == 0, 0, place.get(sums, tile.columns, lanes)));
               });
      cpu.when(steps.end() == depth, [&] {
        store_block(frame, origin.batch, rows, columns,
                    [&](const Val& row, const Val& column) { return sums.get((row * tile.columns) + column, lanes); });
      });
    });
  });
}

}  // namespace sinter::codegen
