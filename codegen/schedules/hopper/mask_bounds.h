// What the masks of attention or a chain do to a whole block of scores, as far as the ranges of its positions tell.
#pragma once

#include <vector>

#include "codegen/point.h"

namespace sinter::codegen {

class MaskBounds {
 public:
  /// The coordinates from `low` to `high`, as indices or as i64.
  struct Range {
    Val low;
    Val high;
  };

  /// A condition, or `kNoExpr` if positions do not settle it, and the outcome for which the score comes through.
  struct Mask {
    ExprId condition;
    bool lets_through;
    /// What takes the score's place otherwise.
    ExprId fill;
  };

  /// For the queries `rows` of one matrix of the batch.
  MaskBounds(const Frame& frame, const Val& batch, Range rows);
  MaskBounds(const MaskBounds&) = delete;
  MaskBounds& operator=(const MaskBounds&) = delete;
  ~MaskBounds() = default;

  [[nodiscard]] const std::vector<Mask>& masks() const { return masks_; }
  /// Whether all their entries for these keys are sure to be hidden.
  [[nodiscard]] Val hides(const Range& keys) const;
  /// Whether all the conditions of `masks` are sure to let all those scores through.
  [[nodiscard]] Val lets_through(const Range& keys) const;

 private:
  /// An integer's i64 bounds, which hold where `is_known` does.
  struct Bounds {
    Range range;
    Val is_known;
  };
  struct Truth {
    Val always;
    Val never;
  };

  [[nodiscard]] bool is_uniform(ExprId id) const;
  [[nodiscard]] Bounds bounds(Point& point, ExprId id, const Range& keys) const;
  [[nodiscard]] Truth truth(Point& point, ExprId id, const Range& keys) const;
  [[nodiscard]] bool can_bound(ExprId id, int& budget) const;

  const Frame& frame_;
  const std::vector<Expr>& exprs_;
  Val batch_;
  Range rows_;
  LaneAnalysis analysis_;
  Point grid_origin_;
  std::vector<Mask> masks_;
};

}  // namespace sinter::codegen
