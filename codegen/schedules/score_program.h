// How the left operand of a product follows from scores, point by point, and where masks hide them.
#pragma once

#include <limits>
#include <vector>

#include "codegen/schedules/matmul_tile.h"

namespace sinter::codegen {

/// The logit of a key that a query does not see.
inline constexpr double kHidden = -std::numeric_limits<double>::infinity();
/// The same in attention, and 0 in a chain.
inline double hidden_entry(const KernelDescription& kernel) { return kernel.has(ExprKind::kSoftmax) ? kHidden : 0; }

/// Its *entries* are the logits of a softmax, or in a chain the left operand's own elements.
class ScoreProgram {
 public:
  /// `frame` outlives it.
  explicit ScoreProgram(const Frame& frame);

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] const ExprId& entry() const { return entry_; }
  /// The entry at a point that has these values of `KernelDescription::scores()`. Past the last key it is hidden.
  Val entry_of(Point& point, const Vals& scores) const;

  /// Whether a mask can hide entries whatever their scores are, making logits -infinity and a chain's entries 0. The
  /// work on them may then be skipped.
  [[nodiscard]] bool has_mask() const;
  /// Whether the point is at a key, and no mask hides it.
  Val is_visible(Point& point) const { return restrict(point.inside(Dim::kReduced), ~hides(point, entry_)); }

 protected:
  const Frame& frame_;
  const std::vector<Expr>& exprs_;

 private:
  [[nodiscard]] ExprId past_conversions(ExprId id) const;
  [[nodiscard]] bool is_mask(ExprId id) const;
  Val hides(Point& point, ExprId id) const;

  ExprId entry_;
  double hidden_;
  Type type_;
  std::vector<bool> needs_score_;
};

}  // namespace sinter::codegen
