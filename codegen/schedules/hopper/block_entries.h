// The entries that follow from a block of scores, in the registers in which the tensor cores left those.
//
// A warp has 16 rows. Of each 8 columns, thread t has 2 (t % 4) and the next, first in row t / 4 and then in that 8
// further on. A value for each of a thread's rows has two lanes.
#pragma once

#include <functional>
#include <vector>

#include "codegen/schedules/hopper/mask_bounds.h"
#include "codegen/schedules/matmul_tile.h"
#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

/// The threads that share a row.
inline constexpr int kQuad = 4;

/// A value for each row, repeated for each of the block's lanes.
Val spread_rows(const Val& of_rows, const Val& block);
inline Val scale_rows(const Val& block, const Val& factors) { return block * spread_rows(factors, block); }

class BlockEntries {
 public:
  /// Supplies values to a point whose first key is so far into the block.
  using Supply = std::function<void(Point&, const Val& in_block)>;

  /// `origin` is that of the warp's first row, and `bounds` cover all its rows.
  BlockEntries(GpuBuilder& gpu, const Frame& frame, const TileOrigin& origin, const MaskBounds& bounds);
  BlockEntries(const BlockEntries&) = delete;
  BlockEntries& operator=(const BlockEntries&) = delete;
  ~BlockEntries() = default;

  /// The point at the start of the warp's matrix, and that at one of this thread's two rows.
  [[nodiscard]] const Point& matrix() const { return matrix_; }
  [[nodiscard]] const Point& line(int row) const { return lines_[row]; }

  /// Those of the block that starts at this key. Past the last key they are hidden. A chain's are yet to be rounded.
  [[nodiscard]] Val compute(const Vals& scores, const Val& first_key, const Supply& supply = {}) const;
  /// Weights as the words of the next product's left operand.
  [[nodiscard]] Val pack(const Val& weights) const;

 private:
  [[nodiscard]] Val compute_as(bool is_plain, const Vals& scores, const Val& first_key, const Supply& supply) const;

  GpuBuilder& gpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const MaskBounds& bounds_;
  DType weight_dtype_;
  ExprId entry_;
  LaneAnalysis analysis_;
  Point grid_origin_;
  Point matrix_;
  std::vector<Point> lines_;
};

}  // namespace sinter::codegen
