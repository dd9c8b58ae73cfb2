#include "ir/lanes.h"

#include <algorithm>
#include <numeric>

namespace sinter {

LaneAnalysis::LaneAnalysis(const std::vector<Expr>& exprs, Vectorization vector)
    : vector_(vector), has_lookups_(std::ranges::count(exprs, ExprKind::kLookup, &Expr::kind) > 0) {
  facts_.reserve(exprs.size());
  for (const Expr& expr : exprs) {
    Facts facts = analyse(expr);
    for (const ExprId operand : expr.operands) facts.dims |= facts_[operand].dims;
    if (expr.kind == ExprKind::kReduce || expr.kind == ExprKind::kProduct) facts.dims &= ~bit(Dim::kReduced);
    if (expr.kind == ExprKind::kScore) facts.dims &= ~bit(Dim::kInner);
    if (facts_.size() == vector.anchor) facts.multiple = vector.lanes;
    facts.step = find_step(expr, facts.pattern);
    facts_.push_back(facts);
  }
}

LaneAnalysis::Facts LaneAnalysis::analyse(const Expr& expr) const {
  using enum LanePattern;
  const bool uniform = std::ranges::all_of(expr.operands, [&](ExprId id) { return pattern(id) == kUniform; });
  // Whether all the lanes of the first operand fall between the same two multiples of the first size.
  const auto stays_within = [&] { return is_aligned(expr.operands[0]) && expr.sizes[0].is_multiple_of(vector_.lanes); };

  switch (expr.kind) {
    case ExprKind::kDimension: {
      const auto dim = static_cast<Dim>(expr.immediate);
      if (dim != vector_.dim || vector_.lanes == 1) return {.dims = bit(dim)};
      return {kContiguous, vector_.is_peeled() ? 1 : vector_.lanes, bit(dim)};
    }
    case ExprKind::kSum:
      return analyse_sum(expr);
    case ExprKind::kQuotient:
    case ExprKind::kBelow:
      return {uniform || stays_within() ? kUniform : kVarying};
    case ExprKind::kRemainder:
    case ExprKind::kClamp:
      if (uniform) return {kUniform, std::gcd(facts_[expr.operands[0]].multiple, expr.sizes[0].value)};
      return stays_within() ? Facts{kContiguous, vector_.lanes} : Facts{kVarying};
    case ExprKind::kReduce:
    case ExprKind::kProduct:
      return {vector_.dim == Dim::kReduced || vector_.lanes == 1 ? kUniform : kVarying};
    case ExprKind::kScore:
    case ExprKind::kSoftmax:
    case ExprKind::kScan:
      return {vector_.lanes == 1 ? kUniform : kVarying, 1, bit(Dim::kReduced)};
    default:
      return {uniform ? kUniform : kVarying};
  }
}

LaneAnalysis::Facts LaneAnalysis::analyse_sum(const Expr& sum) const {
  using enum LanePattern;
  Facts facts{kUniform, std::gcd<std::int64_t>(vector_.lanes, sum.sizes.back().value)};
  for (std::size_t term = 0; term < sum.operands.size(); ++term) {
    const Facts& operand = facts_[sum.operands[term]];
    const Size factor = sum.sizes[term];
    facts.multiple = std::gcd(facts.multiple, operand.multiple * std::gcd<std::int64_t>(vector_.lanes, factor.value));
    if (operand.pattern == kUniform) continue;
    const bool steps_by_one = facts.pattern == kUniform && operand.pattern == kContiguous && factor.is(1);
    facts.pattern = steps_by_one ? kContiguous : kVarying;
  }
  return facts;
}

std::optional<int> LaneAnalysis::find_step(const Expr& expr, LanePattern pattern) const {
  if (pattern != LanePattern::kVarying) return pattern == LanePattern::kContiguous ? 1 : 0;
  // A lookup checks even the lanes that a select drops later, so with one about, those must load real elements.
  if (expr.kind == ExprKind::kClamp && !has_lookups_) return step(expr.operands[0]);
  if (expr.kind != ExprKind::kSum) return std::nullopt;
  std::optional<int> found;
  for (std::size_t term = 0; term < expr.operands.size(); ++term) {
    const std::optional<int> own = step(expr.operands[term]);
    if (own == 0) continue;
    if (!own || found || !expr.sizes[term].is_fixed() || !is_short_step(*own * expr.sizes[term].value)) {
      return std::nullopt;
    }
    found = static_cast<int>(*own * expr.sizes[term].value);
  }
  return found;
}

std::vector<ExprId> streamed_loads(const KernelDescription& kernel) {
  const LaneAnalysis lanes(kernel.exprs, kernel.vector);
  const bool has_one_row = kernel.extents[Dim::kElement].is(1);
  std::vector<bool> waits(kernel.exprs.size());
  std::vector<ExprId> loads;
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    waits[id] = expr.kind == ExprKind::kReduce ||
                std::ranges::any_of(expr.operands, [&](ExprId operand) { return waits[operand]; });
    if (expr.kind != ExprKind::kLoad || waits[id] || !lanes.depends_on(id, Dim::kReduced)) continue;
    const bool is_whole = kernel.vector.lanes == 1 || lanes.is_aligned(expr.operands[0]);
    if (is_whole && (has_one_row || lanes.depends_on(id, Dim::kElement))) loads.push_back(id);
  }
  return loads;
}

std::vector<ExprId> copied_loads(const KernelDescription& kernel) {
  std::vector<ExprId> loads = streamed_loads(kernel);
  std::erase_if(loads, [&](ExprId id) { return vector_bytes(kernel, id) < 4; });
  return loads;
}

std::vector<ExprId> transposed_loads(const std::vector<Expr>& exprs, int lanes) {
  constexpr std::size_t kMost = 4;  // Each takes a tile of the cache, and hundreds of instructions.
  const LaneAnalysis along(exprs, {Dim::kElement, lanes});
  const LaneAnalysis across(exprs, {Dim::kRow, lanes});
  std::vector<ExprId> loads;
  for (ExprId id = 0; id < exprs.size(); ++id) {
    if (exprs[id].kind != ExprKind::kLoad) continue;
    const ExprId index = exprs[id].operands[0];
    if (!along.step(index) && across.step(index) == 1 && loads.size() < kMost) loads.push_back(id);
  }
  return loads;
}

}  // namespace sinter
