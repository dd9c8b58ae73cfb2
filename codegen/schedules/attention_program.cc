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
    : ScoreProgram(frame),
      softmax_(exprs_[frame.kernel().find(ExprKind::kSoftmax)]),
      without_statistics_(frame.kernel()),
      results_(frame.builder(), without_statistics_) {
  std::erase_if(without_statistics_.stores,
                [&](const Store& store) { return exprs_[store.value].kind == ExprKind::kReduce; });
}

Val AttentionProgram::compute(Op op, const Val& a) const {
  const DType dtype = type() == Type::kF64 ? f64 : f32;
  return apply(op, dtype, dtype, {a});
}

Val AttentionProgram::weight(Point& point, const Val& term, const Val& inverse_total) const {
  const Val share = term * inverse_total;
  return round_to(softmax_.operands.size() > 1 ? share * point[softmax_.operands[1]] : share, softmax_.dtype);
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
