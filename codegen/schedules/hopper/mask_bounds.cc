#include "codegen/schedules/hopper/mask_bounds.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "codegen/schedules/score_program.h"

namespace sinter::codegen {
namespace {

// The nodes of a condition, counted as a tree, which is how they are bounded.
constexpr int kMostConditionNodes = 64;

bool is_counter(DType dtype) { return dtype == i32 || dtype == i64; }

}  // namespace

// Only the last ops of an entry count, since no other is sure to leave a hidden one as it is.
MaskBounds::MaskBounds(const Frame& frame, const Val& batch, Range rows)
    : frame_(frame),
      exprs_(frame.kernel().exprs),
      batch_(batch),
      rows_(std::move(rows)),
      analysis_(exprs_, {}),
      grid_origin_(frame, analysis_) {
  if (frame.kernel().has(ExprKind::kLookup)) return;  // It must check its index even where it is hidden.
  const std::vector<bool> follows = depends_on_kind(exprs_, ExprKind::kScore);
  for (ExprId id = frame.kernel().entry();;) {
    const Expr& expr = exprs_[id];
    if ((expr.kind == ExprKind::kRound || expr.op == Op::kCast) && is_floating(exprs_[expr.operands[0]].dtype)) {
      id = expr.operands[0];
      continue;
    }
    if (expr.op != Op::kWhere || follows[expr.operands[0]]) return;
    const bool lets_through = follows[expr.operands[1]];
    const ExprId fill = expr.operands[lets_through ? 2 : 1];
    if (follows[fill] || !is_uniform(fill)) return;
    int budget = kMostConditionNodes;
    masks_.push_back({can_bound(expr.operands[0], budget) ? expr.operands[0] : kNoExpr, lets_through, fill});
    id = expr.operands[lets_through ? 1 : 2];
  }
}

bool MaskBounds::is_uniform(ExprId id) const {
  return !analysis_.depends_on(id, Dim::kRow) && !analysis_.depends_on(id, Dim::kReduced);
}

// NOLINTBEGIN(misc-no-recursion): `kMostConditionNodes` bounds it.

bool MaskBounds::can_bound(ExprId id, int& budget) const {
  const Expr& expr = exprs_[id];
  if (--budget < 0 || (expr.dtype != boolean && !is_counter(expr.dtype))) return false;
  if (is_uniform(id)) return true;
  if (expr.kind == ExprKind::kPosition) return exprs_[expr.operands[0]].kind == ExprKind::kDimension;
  if (expr.kind != ExprKind::kApply) return false;
  const bool takes_truths = exprs_[expr.operands.back()].dtype == boolean;
  const auto is_one_of = [&](std::initializer_list<Op> ops) { return std::ranges::count(ops, expr.op) > 0; };
  bool is_known = false;
  if (expr.dtype != boolean) {
    is_known = !takes_truths && is_one_of({Op::kCast, Op::kAdd, Op::kSubtract, Op::kAbs});
  } else {
    is_known =
        takes_truths ? is_one_of({Op::kNot, Op::kAnd, Op::kOr, Op::kWhere}) : is_one_of({Op::kLess, Op::kLessEqual});
  }
  return is_known && std::ranges::all_of(expr.operands, [&](ExprId operand) { return can_bound(operand, budget); });
}

// Bounds count only while they fit 32 bits, where neither the value nor the arithmetic on them wraps.
MaskBounds::Bounds MaskBounds::bounds(Point& point, ExprId id, const Range& keys) const {
  const Expr& expr = exprs_[id];
  Bounds found{.is_known = frame_.builder().constant(Type::kBool, 1)};
  if (is_uniform(id)) {
    found.range = {point[id], point[id]};
  } else if (expr.kind == ExprKind::kPosition) {
    found.range = static_cast<Dim>(exprs_[expr.operands[0]].immediate) == Dim::kRow ? rows_ : keys;
  } else {
    found = bounds(point, expr.operands[0], keys);
    const auto [low, high] = found.range;
    if (expr.op == Op::kAbs) found.range = {max(max(low, -high), 0), max(-low, high)};
    if (expr.operands.size() == 2) {
      const auto [other, is_known] = bounds(point, expr.operands[1], keys);
      found.range =
          expr.op == Op::kAdd ? Range{low + other.low, high + other.high} : Range{low - other.high, high - other.low};
      found.is_known = found.is_known & is_known;
    }
  }
  const Range range{convert(found.range.low, Type::kI64), convert(found.range.high, Type::kI64)};
  using Limits = std::numeric_limits<std::int32_t>;
  return {range, found.is_known & (range.low >= Limits::min()) & (range.high <= Limits::max())};
}

MaskBounds::Truth MaskBounds::truth(Point& point, ExprId id, const Range& keys) const {
  if (is_uniform(id)) return {point[id], ~point[id]};
  const Expr& expr = exprs_[id];
  if (expr.op == Op::kLess || expr.op == Op::kLessEqual) {
    const Bounds a = bounds(point, expr.operands[0], keys);
    const Bounds b = bounds(point, expr.operands[1], keys);
    const int slack = expr.op == Op::kLess ? 0 : 1;
    const Val is_known = a.is_known & b.is_known;
    return {is_known & (a.range.high < b.range.low + slack), is_known & (a.range.low >= b.range.high + slack)};
  }
  const Truth a = truth(point, expr.operands[0], keys);
  if (expr.op == Op::kNot) return {a.never, a.always};
  const Truth b = truth(point, expr.operands[1], keys);
  if (expr.op == Op::kAnd) return {a.always & b.always, a.never | b.never};
  if (expr.op == Op::kOr) return {a.always | b.always, a.never & b.never};
  const Truth c = truth(point, expr.operands[2], keys);
  return {(a.always & b.always) | (a.never & c.always), (a.always & b.never) | (a.never & c.never)};
}

// NOLINTEND(misc-no-recursion)

// A mask further in hides nothing unless those around it hide with their fills too.
Val MaskBounds::hides(const Range& keys) const {
  Point point = grid_origin_.at(Dim::kBatch, batch_);
  Val hidden = frame_.builder().constant(Type::kBool, 0);
  Val fills_hide = ~hidden;
  for (const auto& [condition, lets_through, fill] : masks_) {
    fills_hide = fills_hide & (point[fill] == hidden_entry(frame_.kernel()));
    if (condition == kNoExpr) continue;
    const Truth outcome = truth(point, condition, keys);
    hidden = hidden | (fills_hide & (lets_through ? outcome.never : outcome.always));
  }
  return hidden;
}

Val MaskBounds::lets_through(const Range& keys) const {
  Point point = grid_origin_.at(Dim::kBatch, batch_);
  Val all = frame_.builder().constant(Type::kBool, 1);
  for (const Mask& mask : masks_) {
    if (mask.condition == kNoExpr) continue;
    const Truth outcome = truth(point, mask.condition, keys);
    all = all & (mask.lets_through ? outcome.always : outcome.never);
  }
  return all;
}

}  // namespace sinter::codegen
