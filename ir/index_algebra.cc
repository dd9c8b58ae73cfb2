#include "ir/index_algebra.h"

#include <algorithm>
#include <numeric>

#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "ir/view.h"

namespace sinter {
namespace {

// Most algebras are made for one bid and stay this small, so they never grow.
constexpr std::size_t kUsualExprs = 24;

std::int64_t floor_divide(std::int64_t a, std::int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }

}  // namespace

void IndexAlgebra::Linear::add(const Linear& other, std::int64_t factor) {
  offset += other.offset * factor;
  for (const Term& term : other.terms) {
    const std::size_t at = std::ranges::lower_bound(terms, term.atom, {}, &Term::atom) - terms.begin();
    if (at == terms.size() || terms[at].atom != term.atom) terms.insert(terms.begin() + at, {term.atom, 0});
    terms[at].factor += term.factor * factor;
    if (terms[at].factor == 0) terms.erase(terms.begin() + at);
  }
}

ExprId IndexAlgebra::intern(Expr expr, Range range) {
  std::size_t hash = absl::HashOf(expr.kind, expr.dtype, expr.op, expr.immediate, absl::MakeConstSpan(expr.operands));
  for (const Size size : expr.sizes) hash = absl::HashOf(hash, size.value);
  if (exprs_.empty()) {
    exprs_.reserve(kUsualExprs);
    ranges_.reserve(kUsualExprs);
    ids_.reserve(kUsualExprs);
  }
  for (;; ++hash) {
    const auto [entry, added] = ids_.try_emplace(hash, static_cast<ExprId>(exprs_.size()));
    if (added) {
      exprs_.push_back(std::move(expr));
      ranges_.push_back(range);
      return entry->second;
    }
    if (exprs_[entry->second] == expr) return entry->second;
  }
}

IndexAlgebra::Linear IndexAlgebra::linear(ExprId index) const {
  const Expr& expr = exprs_[index];
  if (expr.kind != ExprKind::kSum) return {.terms = {{index, 1}}};
  Linear result{.offset = expr.sizes.back().value};
  for (std::size_t i = 0; i < expr.operands.size(); ++i)
    result.terms.push_back({expr.operands[i], expr.sizes[i].value});
  return result;
}

IndexAlgebra::Range IndexAlgebra::range(const Linear& linear) const {
  Range result{linear.offset, linear.offset};
  for (const auto& [atom, factor] : linear.terms) {
    const Range term = ranges_[atom];
    result.low += factor * (factor > 0 ? term.low : term.high);
    result.high += factor * (factor > 0 ? term.high : term.low);
  }
  return result;
}

// Replaces one `(x / d) * d + x % d` with `x`.
bool IndexAlgebra::recombine(Linear& linear) const {
  for (const Term term : linear.terms) {
    const Expr& atom = exprs_[term.atom];
    if (atom.kind != ExprKind::kRemainder) continue;
    const Linear quotient = this->linear(atom.operands[1]);
    const std::int64_t scale = term.factor * atom.sizes[0].value;
    const auto is_present = [&](const Term& wanted) {
      const auto* found = std::ranges::find(linear.terms, wanted.atom, &Term::atom);
      return found != linear.terms.end() && found->factor == wanted.factor * scale;
    };
    if (!std::ranges::all_of(quotient.terms, is_present)) continue;
    linear.add(quotient, -scale);
    linear.add(this->linear(term.atom), -term.factor);
    linear.add(this->linear(atom.operands[0]), term.factor);
    return true;
  }
  return false;
}

ExprId IndexAlgebra::sum(Linear linear) {
  while (recombine(linear)) {
  }
  if (linear.offset == 0 && linear.terms.size() == 1 && linear.terms[0].factor == 1) return linear.terms[0].atom;
  Expr expr{.kind = ExprKind::kSum};
  for (const auto& [atom, factor] : linear.terms) {
    expr.operands.push_back(atom);
    expr.sizes.push_back({factor});
  }
  expr.sizes.push_back({linear.offset});
  return intern(std::move(expr), range(linear));
}

ExprId IndexAlgebra::dimension(Dim dim, std::int64_t extent) {
  if (extent == 1) return constant(0);
  return intern({.kind = ExprKind::kDimension, .immediate = static_cast<std::uint64_t>(dim)}, {0, extent - 1});
}

ExprId IndexAlgebra::scale_add(ExprId a, std::int64_t factor, ExprId b) {
  Linear result = linear(b);
  result.add(linear(a), factor);
  return sum(std::move(result));
}

IndexAlgebra::Split IndexAlgebra::split(ExprId index, std::int64_t divisor) {
  const Linear whole = linear(index);
  Linear high;
  Linear low{.offset = whole.offset};
  for (const Term& term : whole.terms) {
    if (term.factor % divisor == 0) {
      high.terms.push_back({term.atom, term.factor / divisor});
    } else {
      low.terms.push_back(term);
    }
  }
  high.offset = floor_divide(range(low).low, divisor);
  low.offset -= high.offset * divisor;
  return {sum(std::move(high)), sum(std::move(low))};
}

std::optional<IndexAlgebra::ExactSplit> IndexAlgebra::split_at_a_factor(ExprId index, std::int64_t divisor) {
  for (const Term& term : linear(index).terms) {
    const std::int64_t factor = std::gcd(term.factor, divisor);
    if (factor == 1 || factor == divisor) continue;
    const Split parts = split(index, factor);
    if (range(parts.low).high < factor) return ExactSplit{factor, parts};
  }
  return std::nullopt;
}

ExprId IndexAlgebra::quotient(ExprId index, std::int64_t divisor) {
  if (divisor == 1) return index;
  const Split parts = split(index, divisor);
  return scale_add(parts.high, 1, quotient_of_low(parts.low, divisor));
}

ExprId IndexAlgebra::quotient_of_low(ExprId low, std::int64_t divisor) {
  const Range bounds = range(low);
  if (bounds.high < divisor) return constant(0);
  if (const auto exact = split_at_a_factor(low, divisor)) return quotient(exact->parts.high, divisor / exact->factor);
  const Expr inner = exprs_[low];
  if (inner.kind == ExprKind::kQuotient) return quotient(inner.operands[0], inner.sizes[0].value * divisor);
  if (inner.kind == ExprKind::kRemainder && inner.sizes[0].value % divisor == 0) {
    return remainder(quotient(inner.operands[0], divisor), inner.sizes[0].value / divisor);
  }
  return intern({.kind = ExprKind::kQuotient, .operands = {low}, .sizes = {{divisor}}},
                {bounds.low / divisor, bounds.high / divisor});
}

ExprId IndexAlgebra::remainder(ExprId index, std::int64_t divisor) {
  const ExprId low = split(index, divisor).low;
  if (range(low).high < divisor) return low;
  if (const auto exact = split_at_a_factor(low, divisor)) {
    return scale_add(remainder(exact->parts.high, divisor / exact->factor), exact->factor, exact->parts.low);
  }
  const Expr inner = exprs_[low];
  if (inner.kind == ExprKind::kRemainder && inner.sizes[0].value % divisor == 0) {
    return remainder(inner.operands[0], divisor);
  }
  return intern({.kind = ExprKind::kRemainder, .operands = {low, quotient_of_low(low, divisor)}, .sizes = {{divisor}}},
                {0, divisor - 1});
}

ExprId IndexAlgebra::clamp(ExprId index, std::int64_t extent) {
  if (range(index).low >= 0 && range(index).high < extent) return index;
  if (extent == 1 || range(index).high < 0 || range(index).low >= extent) return constant(0);
  if (const auto exact = split_at_a_factor(index, extent)) {
    return scale_add(clamp(exact->parts.high, extent / exact->factor), exact->factor, exact->parts.low);
  }
  return intern({.kind = ExprKind::kClamp, .operands = {index}, .sizes = {{extent}}}, {0, extent - 1});
}

ExprId IndexAlgebra::below(ExprId index, std::int64_t extent) {
  const Range bounds = range(index);
  const bool always = bounds.low >= 0 && bounds.high < extent;
  if (always || bounds.high < 0 || bounds.low >= extent) {
    return value({.kind = ExprKind::kConstant, .dtype = boolean, .immediate = always ? 1U : 0U});
  }
  if (const auto exact = split_at_a_factor(index, extent)) return below(exact->parts.high, extent / exact->factor);
  return value({ExprKind::kBelow, boolean, {}, {index}, {{extent}}});
}

ExprId IndexAlgebra::select(ExprId condition, ExprId if_true, ExprId if_false) {
  if (exprs_[condition].kind == ExprKind::kConstant) return exprs_[condition].immediate != 0 ? if_true : if_false;
  return value({ExprKind::kApply, exprs_[if_true].dtype, Op::kWhere, {condition, if_true, if_false}});
}

std::pair<ExprId, std::int64_t> IndexAlgebra::split_off_constant(ExprId index) {
  Linear terms = linear(index);
  const std::int64_t offset = std::exchange(terms.offset, 0);
  return {sum(std::move(terms)), offset};
}

std::int64_t IndexAlgebra::known_multiple(ExprId index) const {
  const Linear whole = linear(index);
  std::int64_t multiple = std::abs(whole.offset);
  for (const Term& term : whole.terms) multiple = std::gcd(multiple, term.factor);
  return multiple;
}

ExprId IndexAlgebra::lookup(ExprId value, std::int64_t extent, std::uint32_t check) {
  return intern({.kind = ExprKind::kLookup, .operands = {value}, .sizes = {{extent}}, .immediate = check},
                {0, extent - 1});
}

ExprId IndexAlgebra::merge_rank(Expr expr) {
  const Range row{0, expr.sizes[0].value - 1};
  return intern(std::move(expr), row);
}

ExprId IndexAlgebra::apply(const View& view, ExprId position) {
  const View simple = coalesce(view);
  const Strides steps = contiguous_strides(simple.shape);
  Linear result{.offset = simple.offset};
  for (std::size_t axis = 0; axis < simple.shape.size(); ++axis) {
    if (simple.strides[axis] == 0) continue;
    const ExprId outer = quotient(position, steps[axis]);
    result.add(linear(axis == 0 ? outer : remainder(outer, simple.shape[axis])), simple.strides[axis]);
  }
  return sum(std::move(result));
}

}  // namespace sinter
