#include "codegen/schedules/gpu_tile.h"

#include <algorithm>
#include <vector>

#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

// Added to each row of accumulators, so that the rows of a tensor-core fragment fall in different banks.
constexpr int kRowPadding = 8;
// The rows that a thread has in flight, to cover the latency of the epilogue's own loads.
constexpr int kEpilogueUnroll = 2;
constexpr int kFewestSlabRows = 16;

int row_bytes(const KernelDescription& kernel) {
  return (kernel.tile.columns + kRowPadding) * shared_size(compute_type(kernel.exprs[kernel.product()].dtype));
}

}  // namespace

TileVector::TileVector(GpuBuilder& gpu, const Frame& frame, const TileOperand& operand, const Val& turn) {
  const int per_row = operand.fast_size() / operand.lanes;
  const int rows_per_turn = frame.kernel().threads.threads() / per_row;
  const Val row = gpu.thread() / per_row;
  slow = rows_per_turn > operand.slow_size() ? row % operand.slow_size() : row + (turn * rows_per_turn);
  fast = gpu.thread() % per_row * operand.lanes;
}

int TileVector::turns(const Frame& frame, const TileOperand& operand) {
  return std::max(1, operand.size * operand.depth / operand.lanes / frame.kernel().threads.threads());
}

void TileVector::visit(const Frame& frame, const TileOperand& operand, const Val& k,
                       const std::function<void(Point&, const Val&)>& use) const {
  const bool along_depth = operand.runs_along_depth();
  const Val outer = operand.outer_start + frame.index(along_depth ? slow : fast);
  const Val depth = k + frame.index(along_depth ? fast : slow);
  const Val end = frame.extent(Dim::kReduced);
  const Point line = operand.matrix.at_or_idle(operand.outer, outer, frame.extent(operand.outer));
  Point point = line.at_or_idle(Dim::kReduced, depth, end);
  use(point, depth < end);
}

int least_epilogue_bytes(const KernelDescription& kernel) { return kFewestSlabRows * row_bytes(kernel); }

void emit_epilogue(GpuBuilder& gpu, const Frame& frame, const TileOrigin& origin, std::span<const Fragment> fragments,
                   int shared_bytes) {
  const KernelDescription& kernel = frame.kernel();
  const Type type = fragments[0].values.type();
  const int lanes = kernel.vector.lanes;
  int slab_rows = kernel.tile.rows;  // The rows that are in shared memory at a time.
  while (slab_rows * row_bytes(kernel) > shared_bytes) slab_rows /= 2;
  const auto offset = [&](const Val& row, const Val& column) {
    return (row * row_bytes(kernel)) + (column * shared_size(type));
  };

  // A thread keeps to its columns, so it loads a bias once.
  const int per_row = kernel.tile.columns / lanes;
  const int rows_per_turn = kernel.threads.threads() / per_row;
  const int unroll = std::clamp(slab_rows / rows_per_turn, 1, kEpilogueUnroll);
  const Val column = gpu.thread() % per_row * lanes;
  const LaneAnalysis analysis(kernel.exprs, kernel.vector);
  const Point grid_origin(frame, analysis);
  const Point matrix = grid_origin.at(Dim::kBatch, origin.batch);
  Point columns = matrix.at_or_idle(Dim::kElement, origin.column + frame.index(column), frame.extent(Dim::kElement));
  columns.hoist(roots_of(kernel.stores), Dim::kRow);

  const auto finish_slab = [&](const Val& first_row) {
    gpu.barrier();
    gpu.loop(gpu.thread() / per_row, column.constant(slab_rows), std::int64_t{rows_per_turn} * unroll,
             [&](const Val& at) {
               std::vector<Point> points;
               for (int i = 0; i < unroll; ++i) {
                 const Val row = at + (i * rows_per_turn);
                 points.push_back(
                     columns.at_or_idle(Dim::kRow, origin.row + frame.index(first_row + row), frame.extent(Dim::kRow)));
                 points.back().define(kernel.product(), gpu.load_shared(offset(row, column), type, lanes));
               }
               store_all(points, kernel.stores);
             });
  };

  if (slab_rows == kernel.tile.rows) {
    for (const Fragment& fragment : fragments) gpu.store_shared(offset(fragment.row, fragment.column), fragment.values);
    finish_slab(column.constant(0));
    return;
  }
  gpu.loop(column.constant(0), column.constant(kernel.tile.rows), slab_rows, [&](const Val& first_row) {
    for (const Fragment& fragment : fragments) {
      const Val row = fragment.row - first_row;
      gpu.when(row < slab_rows, [&] { gpu.store_shared(offset(row, fragment.column), fragment.values); });
    }
    finish_slab(first_row);
    gpu.barrier();
  });
}

}  // namespace sinter::codegen
