// The parts of a product on the CPU: slabs of its operands in scratch, and the register tiles that multiply them.
//
// Views and conversions happen when a slab is packed, so the inner loop is the same for all: it broadcasts a few
// elements of the left slab, and multiplies them by a few vectors of the right.
#pragma once

#include <functional>

#include "codegen/schedules/cpu/scratch.h"
#include "codegen/schedules/matmul_tile.h"

namespace sinter::codegen {

/// `count` coordinates along a dimension, from `first`.
struct Stretch {
  [[nodiscard]] Val end() const { return first + count; }

  Val first;
  Val count;
};

/// Calls `visit` with each part, of at most `step`, of [0, extent).
void for_each_stretch(const Val& extent, int step, const std::function<void(const Stretch& part)>& visit);

/// Rows of a left operand, which keep the direction that they have in memory.
struct LeftSlab {
  /// `rows` is a multiple of `kStripRows`, and `depth` of `lanes`.
  LeftSlab(CpuBuilder& cpu, Type type, int lanes, int rows, int depth, bool runs_along_depth);

  void pack(const TileOperand& operand, const Stretch& rows, const Stretch& steps) const;

  int lanes;
  int row_stride;
  int step_stride;
  ScratchArray elements;
};

/// A right operand in panels, each as wide as a register tile, and contiguous down its whole depth.
struct RightSlab {
  RightSlab(CpuBuilder& cpu, Type type, const TileOperand& operand);

  void pack(const Stretch& steps, const Stretch& columns) const;
  /// Whether what was packed, with these counts, holds no infinity and no NaN.
  [[nodiscard]] Val is_finite(const Val& steps, const Val& columns) const;

  [[nodiscard]] int panel_width() const { return vectors * operand.lanes; }
  [[nodiscard]] Val index(const Val& step, const Val& column) const;

  const TileOperand& operand;
  /// Across a register tile.
  int vectors;
  ScratchArray elements;
};

/// Where a vector of sums belongs: the corner of its register tile, and its own place in that.
struct SumPlace {
  /// The vector at this place of a row-major array, and its replacement.
  [[nodiscard]] Val get(const ScratchArray& array, int stride, int lanes) const;
  void put(const ScratchArray& array, int stride, const Val& value) const;

  Val row;
  Val column;
  int down;
  int across;
};

/// Multiplies `rows` of `left` by the first `columns` of `right`, and hands over each vector of sums. Register tiles
/// are whole, so `take` also gets up to one's worth past either end.
void multiply(const LeftSlab& left, const Stretch& rows, const RightSlab& right, const Val& columns, const Val& depth,
              const std::function<void(const SumPlace& place, const Val& sum)>& take);

/// Evaluates the kernel's epilogue and stores for a block of its products. `sums` gives the vector of each at a place
/// in the block.
void store_block(const Frame& frame, const Val& batch, const Stretch& rows, const Stretch& columns,
                 const std::function<Vals(const Val& row, const Val& column)>& sums);

}  // namespace sinter::codegen
