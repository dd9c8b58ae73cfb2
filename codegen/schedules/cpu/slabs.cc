#include "codegen/schedules/cpu/slabs.h"

#include <algorithm>
#include <utility>

#include "codegen/schedules/cpu/walk.h"

namespace sinter::codegen {
namespace {

// The most vectors across a register tile that fit the registers and divide a slab's width.
int panel_vectors(const CpuBuilder& cpu, const TileOperand& operand) {
  int vectors = cpu.register_count() / (kRegisterRows + 2);
  while (operand.size % (vectors * operand.lanes) != 0) --vectors;
  return vectors;
}

// The operand's matrix, moved to a line. What does not change along the line is evaluated once.
Point line_of(const TileOperand& operand, const Val& coordinate) {
  Point line = operand.matrix.at(operand.slow, coordinate);
  line.hoist({&operand.value, 1}, operand.fast);
  return line;
}

void pack_along_columns(const RightSlab& slab, const Stretch& steps, const Stretch& columns) {
  const TileOperand& operand = slab.operand;
  steps.count.builder().loop(steps.count.constant(0), steps.count, 1, [&](const Val& step) {
    const Point line = line_of(operand, steps.first + step);
    walk(line, operand.fast, columns.first, columns.end(), operand.lanes, [&](Point& point, const Val& at) {
      slab.elements.put(slab.index(step, at - columns.first), broadcast(point[operand.value], operand.lanes));
    });
  });
}

void pack_transposing(const RightSlab& slab, const Stretch& steps, const Stretch& columns) {
  const TileOperand& operand = slab.operand;
  steps.count.builder().loop(columns.count.constant(0), columns.count, operand.lanes, [&](const Val& column) {
    walk(operand.matrix, operand.fast, steps.first, steps.end(), operand.lanes, [&](Point& point, const Val& at) {
      Vals block;
      for (int i = 0; i < operand.lanes; ++i) {
        Point line = point.at(operand.slow, columns.first + min(column + i, columns.count - 1));
        block.push_back(broadcast(line[operand.value], operand.lanes));
      }
      block = transpose(std::move(block));
      for (int i = 0; i < operand.lanes; ++i) {
        slab.elements.put(slab.index(at - steps.first, column), block[i], i * slab.panel_width());
      }
    });
  });
}

}  // namespace

void for_each_stretch(const Val& extent, int step, const std::function<void(const Stretch&)>& visit) {
  extent.builder().loop(extent.constant(0), extent, step,
                        [&](const Val& first) { visit({first, min(extent - first, step)}); });
}

// One vector of padding keeps the lines out of each other's cache sets.
LeftSlab::LeftSlab(CpuBuilder& cpu, Type type, int lanes, int rows, int depth, bool runs_along_depth)
    : lanes(lanes),
      row_stride(runs_along_depth ? depth + lanes : 1),
      step_stride(runs_along_depth ? 1 : rows + lanes),
      elements(cpu, type, runs_along_depth ? rows * row_stride : depth * step_stride) {}

// A register tile may hang over the matrix. What it reads there must be defined, or stale subnormals slow it down.
void LeftSlab::pack(const TileOperand& operand, const Stretch& rows, const Stretch& steps) const {
  const bool along_depth = operand.runs_along_depth();
  const Stretch& lines = along_depth ? rows : steps;
  const Stretch& along = along_depth ? steps : rows;
  const int stride = std::max(row_stride, step_stride);
  const Val padded_rows = ceil_divide(rows.count, kRegisterRows) * kRegisterRows;
  rows.count.builder().loop(rows.count.constant(0), lines.count, 1, [&](const Val& line) {
    if (!along_depth) elements.fill((line * stride) + rows.count, (line * stride) + padded_rows, lanes, 0);
    const Point start = line_of(operand, lines.first + line);
    walk(start, operand.fast, along.first, along.end(), lanes, [&](Point& point, const Val& at) {
      elements.put((line * stride) + (at - along.first), broadcast(point[operand.value], lanes));
    });
  });
  if (along_depth) elements.fill(rows.count * stride, padded_rows * stride, lanes, 0);
}

RightSlab::RightSlab(CpuBuilder& cpu, Type type, const TileOperand& operand)
    : operand(operand), vectors(panel_vectors(cpu, operand)), elements(cpu, type, operand.depth * operand.size) {}

Val RightSlab::index(const Val& step, const Val& column) const {
  return (column / panel_width() * (operand.depth * panel_width())) + (step * panel_width()) + (column % panel_width());
}

void RightSlab::pack(const Stretch& steps, const Stretch& columns) const {
  steps.count.builder().when(columns.count % panel_width() != 0, [&] {
    const Val last_panel = columns.count / panel_width() * (operand.depth * panel_width());
    elements.fill(last_panel, last_panel + (steps.count * panel_width()), operand.lanes, 0);
  });
  (operand.runs_along_depth() ? pack_transposing : pack_along_columns)(*this, steps, columns);
}

Val RightSlab::is_finite(const Val& steps, const Val& columns) const {
  Builder& cpu = steps.builder();
  const Vals none{broadcast(cpu.constant(Type::kU32, 0), operand.lanes)};
  const Vals found =
      cpu.loop(steps.constant(0), columns, panel_width(), none, [&](const Val& column, const Vals& seen) {
        const Val panel = column * operand.depth;
        return cpu.loop(panel, panel + (steps * panel_width()), operand.lanes, seen,
                        [&](const Val& at, const Vals& so_far) {
                          return Vals{select(is_nan(elements.get(at, operand.lanes) * 0), 1, so_far[0])};
                        });
      });
  return ~any_lane(found[0] != 0);
}

Val SumPlace::get(const ScratchArray& array, int stride, int lanes) const {
  return array.get((row * stride) + column, lanes, (down * stride) + across);
}

void SumPlace::put(const ScratchArray& array, int stride, const Val& value) const {
  array.put((row * stride) + column, value, (down * stride) + across);
}

void multiply(const LeftSlab& left, const Stretch& rows, const RightSlab& right, const Val& columns, const Val& depth,
              const std::function<void(const SumPlace&, const Val&)>& take) {
  Builder& cpu = depth.builder();
  const int lanes = left.lanes;
  const int vectors = right.vectors;
  const auto wide = [](const Val& index) { return convert(index, Type::kU64); };
  const Vals zeros(static_cast<std::size_t>(kRegisterRows) * vectors,
                   broadcast(cpu.constant(left.elements.type(), 0), lanes));
  // The rows of the left slab stay in the first-level cache while the panels stream past them.
  cpu.loop(rows.first, rows.end(), kRegisterRows, [&](const Val& row) {
    cpu.loop(columns.constant(0), columns, right.panel_width(), [&](const Val& column) {
      const Val left_start = wide(row * left.row_stride);
      const Val right_start = wide(column * right.operand.depth);
      const Vals sums = cpu.loop(wide(depth.constant(0)), wide(depth), 1, zeros, [&](const Val& step, Vals next) {
        Vals line;
        for (int j = 0; j < vectors; ++j) {
          line.push_back(right.elements.get(right_start + (step * right.panel_width()), lanes, j * lanes));
        }
        for (int i = 0; i < kRegisterRows; ++i) {
          const Val factor = left.elements.get(left_start + (step * left.step_stride), 1, i * left.row_stride);
          for (int j = 0; j < vectors; ++j) next[(i * vectors) + j] = mad(factor, line[j], next[(i * vectors) + j]);
        }
        return next;
      });
      for (int i = 0; i < std::ssize(sums); ++i) {
        take({row - rows.first, column, i / vectors, i % vectors * lanes}, sums[i]);
      }
    });
  });
}

void store_block(const Frame& frame, const Val& batch, const Stretch& rows, const Stretch& columns,
                 const std::function<Vals(const Val&, const Val&)>& sums) {
  const KernelDescription& kernel = frame.kernel();
  const std::vector<ExprId> products = kernel.products();
  const LaneAnalysis analysis(kernel.exprs, kernel.vector);
  const Point grid_origin(frame, analysis);
  const Point matrix = grid_origin.at(Dim::kBatch, batch);
  frame.builder().loop(frame.index(0), rows.count, 1, [&](const Val& row) {
    const Point line = matrix.at(Dim::kRow, rows.first + row);
    walk(line, Dim::kElement, columns.first, columns.end(), kernel.vector.lanes, [&](Point& point, const Val& at) {
      const Vals values = sums(row, at - columns.first);
      for (std::size_t i = 0; i < products.size(); ++i) point.define(products[i], values[i]);
      point.store(kernel.stores);
    });
  });
}

}  // namespace sinter::codegen
