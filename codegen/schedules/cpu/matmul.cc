// A matmul on the CPU. For each slab of the depth, a workgroup packs its columns of each right operand, which stay in
// the second-level cache, and takes its rows past them a strip at a time.
#include <deque>
#include <vector>

#include "codegen/schedules/cpu/slabs.h"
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
  const std::deque<TileOperand> rights = right_operands(frame, origin);
  const LeftSlab left_slab(cpu, type, lanes, kStripRows, tile.depth, left.runs_along_depth());
  std::vector<RightSlab> right_slabs;
  right_slabs.reserve(rights.size());
  for (const TileOperand& right : rights) right_slabs.emplace_back(cpu, type, right);
  // The products lie side by side in each row of sums.
  const int width = static_cast<int>(rights.size()) * tile.columns;
  const ScratchArray all_sums(cpu, type, tile.rows * width);

  const Val depth = frame.extent(Dim::kReduced);
  const Val height = min(frame.extent(Dim::kRow) - origin.row, frame.size(kernel.row_span));
  const Stretch columns{origin.column, min(frame.extent(Dim::kElement) - origin.column, frame.size(kernel.group_span))};
  for_each_stretch(depth, tile.depth, [&](const Stretch& steps) {
    for (const RightSlab& slab : right_slabs) slab.pack(steps, columns);
    for_each_stretch(height, kStripRows, [&](const Stretch& strip) {
      const Stretch rows{origin.row + strip.first, strip.count};
      // With a single slab no sums wait for the next, so every strip can use the same memory.
      const ScratchArray sums = all_sums.from(select(depth > tile.depth, strip.first * width, 0));
      left_slab.pack(left, rows, steps);
      for (int i = 0; i < std::ssize(right_slabs); ++i) {
        const ScratchArray own = sums.from(frame.index(std::int64_t{i} * tile.columns));
        multiply(left_slab, {frame.index(0), rows.count}, right_slabs[i], columns.count, steps.count,
                 [&](const SumPlace& place, const Val& sum) {
                   place.put(own, width, sum + select(steps.first == 0, 0, place.get(own, width, lanes)));
                 });
      }
      cpu.when(steps.end() == depth, [&] {
        store_block(frame, origin.batch, rows, columns, [&](const Val& row, const Val& column) {
          Vals values;
          for (int start = 0; start < width; start += tile.columns)
            values.push_back(sums.get((row * width) + column, lanes, start));
          return values;
        });
      });
    });
  });
}

}  // namespace sinter::codegen
