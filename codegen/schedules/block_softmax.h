// An online softmax of scores that stay in the registers in which the tensor cores left them.
//
// A warp has 16 rows. Of each 8 columns, thread t has 2 (t % 4) and the next, first in row t / 4 and then in that 8
// further on. A value for each of a thread's rows has two lanes.
#pragma once

#include <limits>
#include <vector>

#include "codegen/schedules/mask_bounds.h"
#include "codegen/schedules/matmul_tile.h"
#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

class BlockSoftmax {
 public:
  static constexpr double kHidden = -std::numeric_limits<double>::infinity();

  /// The greatest logits so far, and this thread's share of the sums of the weights.
  struct Rows {
    Val maxima;
    Val totals;
  };
  struct Weighed {
    Val weights;
    /// The factors that bring earlier sums to the new maxima.
    Val shrinkage;
  };

  /// `origin` is that of the warp's first row, and `bounds` cover all its rows.
  BlockSoftmax(GpuBuilder& gpu, const Frame& frame, const TileOrigin& origin, const MaskBounds& bounds);
  BlockSoftmax(const BlockSoftmax&) = delete;
  BlockSoftmax& operator=(const BlockSoftmax&) = delete;
  ~BlockSoftmax() = default;

  /// Takes into `rows` the block of scores that starts at this key.
  Weighed weigh(const Val& scores, const Val& first_key, Rows& rows) const;
  /// The weights of the only block, as shares of their totals.
  [[nodiscard]] Val normalize(const Val& weights, const Rows& rows) const;
  /// Weights as the words of the next product's left operand.
  [[nodiscard]] Val pack(const Val& weights) const;

  [[nodiscard]] Val whole_totals(const Rows& rows) const;
  /// What turns sums into results, those of rows that saw nothing included.
  [[nodiscard]] Val final_factors(const Val& totals, bool is_normalized) const;
  /// Maxima under which the same rows would have totals from a half to one.
  static Val above_totals(const Val& maxima, const Val& totals);
  static Val scale_rows(const Val& block, const Val& factors);

 private:
  [[nodiscard]] Val logits(const Val& scores, const Val& first_key, bool is_plain) const;

  GpuBuilder& gpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const Expr& softmax_;
  const MaskBounds& bounds_;
  LaneAnalysis analysis_;
  Point grid_origin_;
  Point matrix_;
  std::vector<Point> lines_;
};

}  // namespace sinter::codegen
