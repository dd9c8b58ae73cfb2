#include "codegen/schedules/attention_program.h"

#include <numbers>

#include "codegen/elementwise.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

// A number up to 2 to this power rounds to 0.
int underflow_exponent(DType dtype) {
  if (is_half(dtype)) return dtype == f16 ? -25 : -134;
  return dtype == f32 ? -150 : -1075;
}

}  // namespace

AttentionProgram::AttentionProgram(const Frame& frame)
    : frame_(frame),
      exprs_(frame.kernel().exprs),
      softmax_(exprs_[frame.kernel().find(ExprKind::kSoftmax)]),
      type_(compute_type(softmax_.dtype)),
      needs_score_(exprs_.size()),
      without_statistics_(frame.kernel()),
      results_(frame.builder(), without_statistics_) {
  for (ExprId id = 0; id < exprs_.size(); ++id) {
    needs_score_[id] = exprs_[id].kind == ExprKind::kScore;
    for (const ExprId operand : exprs_[id].operands) needs_score_[id] = needs_score_[id] || needs_score_[operand];
  }
  std::erase_if(without_statistics_.stores,
                [&](const Store& store) { return is_split() && exprs_[store.value].kind == ExprKind::kReduce; });
}

Val AttentionProgram::logit_of(Point& point, const Val& score) const {
  point.define(frame_.kernel().find(ExprKind::kScore), score);
  const Val value = broadcast(point[logit()], point.lanes());
  const Val& inside = point.inside(Dim::kReduced);
  return inside.defined() ? select(inside, value, kHidden) : value;
}

// A lookup must check its index even where it is hidden.
bool AttentionProgram::has_mask() const {
  return !frame_.kernel().has(ExprKind::kLookup) && is_mask(past_conversions(logit()));
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the masks are many.
Val AttentionProgram::hides(Point& point, ExprId id) const {
  if (!needs_score_[id]) return point[id] == kHidden;
  const ExprId source = past_conversions(id);
  if (!is_mask(source)) return frame_.builder().constant(Type::kBool, 0);
  const auto& operands = exprs_[source].operands;
  return select(point[operands[0]], hides(point, operands[1]), hides(point, operands[2]));
}

ExprId AttentionProgram::past_conversions(ExprId id) const {
  while ((exprs_[id].kind == ExprKind::kRound || exprs_[id].op == Op::kCast) &&
         is_floating(exprs_[exprs_[id].operands[0]].dtype)) {
    id = exprs_[id].operands[0];
  }
  return id;
}

bool AttentionProgram::is_mask(ExprId id) const {
  const Expr& expr = exprs_[id];
  return expr.op == Op::kWhere && !needs_score_[expr.operands[0]] &&
         !(needs_score_[expr.operands[1]] && needs_score_[expr.operands[2]]);
}

Val AttentionProgram::compute(Op op, const Val& a) const {
  const DType dtype = type_ == Type::kF64 ? f64 : f32;
  return apply(op, dtype, dtype, {a});
}

Val AttentionProgram::weight(const Val& term, const Val& inverse_total) const {
  return round_to(term * inverse_total, softmax_.dtype);
}

Val AttentionProgram::floor(const Sweep& sweep, const Val& maximum, const Val& total) const {
  const Val below_maximum = compute(Op::kLog, total) + (underflow_exponent(softmax_.dtype) * std::numbers::ln2);
  return select(sweep.has_floors, maximum + below_maximum, kHidden);
}

Vals AttentionProgram::sweep_until_settled(const TileOrigin& origin, const Vals& state,
                                           const std::function<Vals(const Sweep&, const Vals&)>& sweep) const {
  const Val zero = frame_.index(0);
  const Val keys = frame_.extent(Dim::kReduced);
  Val begin = zero;
  Val end = keys;
  if (is_split()) {
    const Val span = frame_.size(frame_.kernel().part_span);
    begin = origin.batch % ceil_divide(keys, span) * span;
    end = min(begin + span, keys);
  }
  const int last = is_split() ? 2 : 1;
  Vals first = state;
  first.push_back(zero);  // The number of the sweep.
  Vals settled = repeat_while(
      first, [&](const Vals& now) { return now.back() <= last; },
      [&](const Vals& now) {
        const Val& number = now.back();
        const Val takes_all = number == 1;
        Vals next = sweep({select(takes_all, zero, begin), select(takes_all, keys, end), number == last},
                          {now.begin(), now.end() - 1});
        next.back() = select((number != 0) | next.back(), number + 1, last + 1);
        return next;
      });
  settled.pop_back();
  return settled;
}

void AttentionProgram::store_statistics(Point& row, const Val& maximum, const Val& total) const {
  for (const Store& store : frame_.kernel().stores) {
    const Expr& value = exprs_[store.value];
    if (value.kind != ExprKind::kReduce) continue;
    row.define(store.value, value.op == Op::kMax ? maximum : total);
    row.store({&store, 1});
  }
}

}  // namespace sinter::codegen
