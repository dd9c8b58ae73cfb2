#include "codegen/schedules/accumulators.h"

#include <limits>

#include "codegen/elementwise.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

Val identity_of(Builder& builder, Op op, Type type) {
  if (op == Op::kSum || op == Op::kProd) return builder.constant(type, op == Op::kProd ? 1 : 0);
  const bool lowest = op == Op::kMax || op == Op::kArgMax;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_float(type)) return builder.constant(type, lowest ? -kInfinity : kInfinity);
  const std::uint64_t least = is_signed(type) ? std::uint64_t{1} << (bit_width(type) - 1) : 0;
  return builder.constant(type, lowest ? least : ~least);
}

// Whether the second candidate of an argmax or an argmin wins: a NaN beats a number, and ties go to the earlier.
Val second_wins(Op op, const Val& a, const Val& a_position, const Val& b, const Val& b_position) {
  Val better = op == Op::kArgMax ? b > a : b < a;
  Val tied = a == b;
  if (is_float(a.type())) {
    better = better | (is_nan(b) & ~is_nan(a));
    tied = tied | (is_nan(a) & is_nan(b));
  }
  return better | (tied & (b_position < a_position));
}

// Sums and products go by halves, which loses less than going along.
Val combine_values(Op op, Vals values) {
  if (op == Op::kMax || op == Op::kMin) return extreme(op == Op::kMax ? Extreme::kGreatest : Extreme::kLeast, values);
  for (std::size_t half = values.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i)
      values[i] = op == Op::kSum ? values[i] + values[i + half] : values[i] * values[i + half];
  }
  return values.front();
}

}  // namespace

Vals Accumulators::identity(int lanes) const {
  Builder& builder = frame_.builder();
  Vals state;
  for (const ExprId id : pass_.reductions) {
    const Expr& reduction = expr(id);
    state.push_back(identity_of(builder, reduction.op, compute_type(expr(reduction.operands[0]).dtype)));
    if (reduction.operands.size() == 2) state.push_back(identity_of(builder, Op::kMin, Type::kI64));
  }
  for (Val& value : state) value = broadcast(value, lanes);
  return state;
}

Vals Accumulators::combine(const std::vector<Vals>& states) const {
  Vals result;
  for (const ExprId id : pass_.reductions) {
    const std::size_t i = result.size();
    if (expr(id).operands.size() == 1) {
      Vals values;
      for (const Vals& state : states) values.push_back(state[i]);
      result.push_back(combine_values(expr(id).op, std::move(values)));
      continue;
    }
    Val best = states[0][i];
    Val position = states[0][i + 1];
    for (const Vals& state : std::span(states).subspan(1)) {
      const Val wins = second_wins(expr(id).op, best, position, state[i], state[i + 1]);
      best = select(wins, state[i], best);
      position = select(wins, state[i + 1], position);
    }
    result.insert(result.end(), {best, position});
  }
  return result;
}

Vals Accumulators::fold_lanes(Vals state) const {
  // A CPU's lanes are one register, which is best halved. A GPU's are separate values already.
  const bool halving = frame_.builder().target().kind == DeviceKind::kCpu;
  while (!state.empty() && state[0].lanes() > 1) {
    const int width = halving ? state[0].lanes() / 2 : 1;
    std::vector<Vals> pieces(state[0].lanes() / width);
    for (int piece = 0; piece < std::ssize(pieces); ++piece) {
      for (const Val& value : state) pieces[piece].push_back(slice(value, piece * width, width));
    }
    state = combine(pieces);
  }
  return state;
}

void Accumulators::hoist(Point& point, Dim dim) const {
  std::vector<ExprId> roots = roots_of(pass_.stores);
  for (const ExprId id : pass_.reductions)
    roots.insert(roots.end(), expr(id).operands.begin(), expr(id).operands.end());
  point.hoist(roots, dim);
}

Vals Accumulators::visit(Vals state, std::span<Point> points) const {
  for (Point& point : points) {
    if (state.empty()) break;
    Vals next;
    for (const ExprId id : pass_.reductions) {
      for (const ExprId operand : expr(id).operands) next.push_back(broadcast(point[operand], point.lanes()));
    }
    if (state[0].lanes() == 1) next = fold_lanes(next);
    // A result that is idle may gather anything, since it is not stored.
    if (const Val& inside = point.inside(Dim::kReduced); inside.defined()) {
      const Vals neutral = identity(1);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = select(inside, next[i], neutral[i]);
    }
    state = combine({state, next});
  }
  store_all(points, pass_.stores);
  return state;
}

void Accumulators::define(Point& result, const Vals& state) const {
  std::size_t end = 0;
  for (const ExprId id : pass_.reductions) {
    end += expr(id).operands.size();
    result.define(id, state[end - 1]);
  }
}

std::vector<Store> result_stores(const KernelDescription& kernel) {
  std::vector<Store> stores = kernel.stores;
  std::erase_if(stores, [](const Store& store) { return store.at_every_point; });
  return stores;
}

ReductionPart::ReductionPart(const Frame& frame, const Val& groups_per_part)
    : number(frame.index(0)),
      group(frame.index(frame.builder().workgroup()) / frame.kernel().threads.cluster),
      begin(number),
      end(frame.extent(Dim::kReduced)) {
  if (frame.kernel().part_span.is(0)) return;
  const Val span = frame.size(frame.kernel().part_span);
  number = group / groups_per_part;
  group = group - (number * groups_per_part);
  begin = number * span;
  end = min(begin + span, end);
}

}  // namespace sinter::codegen
