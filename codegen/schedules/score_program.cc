#include "codegen/schedules/score_program.h"

#include "codegen/storage.h"

namespace sinter::codegen {

ScoreProgram::ScoreProgram(const Frame& frame)
    : frame_(frame),
      exprs_(frame.kernel().exprs),
      entry_(frame.kernel().entry()),
      hidden_(hidden_entry(frame.kernel())),
      type_(compute_type(exprs_[frame.kernel().product()].dtype)),
      needs_score_(depends_on_kind(exprs_, ExprKind::kScore)) {}

Val ScoreProgram::entry_of(Point& point, const Vals& scores) const {
  const std::vector<ExprId> ids = frame_.kernel().scores();
  for (std::size_t i = 0; i < ids.size(); ++i) point.define(ids[i], scores[i]);
  const Val value = broadcast(point[entry_], point.lanes());
  const Val& inside = point.inside(Dim::kReduced);
  return inside.defined() ? select(inside, value, hidden_) : value;
}

// A lookup must check its index even where it is hidden.
bool ScoreProgram::has_mask() const {
  return !frame_.kernel().has(ExprKind::kLookup) && is_mask(past_conversions(entry_));
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the masks are many.
Val ScoreProgram::hides(Point& point, ExprId id) const {
  if (!needs_score_[id]) return point[id] == hidden_;
  const ExprId source = past_conversions(id);
  if (!is_mask(source)) return frame_.builder().constant(Type::kBool, 0);
  const auto& operands = exprs_[source].operands;
  return select(point[operands[0]], hides(point, operands[1]), hides(point, operands[2]));
}

ExprId ScoreProgram::past_conversions(ExprId id) const {
  while ((exprs_[id].kind == ExprKind::kRound || exprs_[id].op == Op::kCast) &&
         is_floating(exprs_[exprs_[id].operands[0]].dtype)) {
    id = exprs_[id].operands[0];
  }
  return id;
}

bool ScoreProgram::is_mask(ExprId id) const {
  const Expr& expr = exprs_[id];
  return expr.op == Op::kWhere && !needs_score_[expr.operands[0]] &&
         !(needs_score_[expr.operands[1]] && needs_score_[expr.operands[2]]);
}

}  // namespace sinter::codegen
