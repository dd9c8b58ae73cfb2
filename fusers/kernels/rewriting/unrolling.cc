#include "fusers/kernels/rewriting/unrolling.h"

#include <span>
#include <vector>

#include "fusers/kernels/rewriting/substitution.h"
#include "ir/lanes.h"

namespace sinter {
namespace {

// Enough for a padded 7x7 filter. The expressions are repeated for every lane, and the compile time with them.
constexpr std::int64_t kMostUnrolledExprs = 1200;
// With no more points than this, sharing a reduction among threads costs more than doing it.
constexpr std::int64_t kFewPoints = 4;

}  // namespace

ExprId chain(IndexAlgebra& algebra, Op reduction, DType dtype, std::span<const ExprId> terms, bool contracts) {
  const bool is_sum = reduction == Op::kSum;
  const Op extreme = reduction == Op::kMax ? Op::kMaximum : Op::kMinimum;
  const Op combine = is_sum ? Op::kAdd : (reduction == Op::kProd ? Op::kMultiply : extreme);
  // A sum starts from 0 as it does when it is walked, which decides the sign of a zero.
  ExprId result = is_sum ? algebra.value({ExprKind::kConstant, dtype}) : terms[0];
  for (const ExprId term : terms.subspan(is_sum ? 0 : 1)) {
    const auto factors = algebra.exprs()[term].operands;
    result = contracts ? algebra.value({ExprKind::kMultiplyAdd, dtype, {}, {factors[0], factors[1], result}})
                       : algebra.value({ExprKind::kApply, dtype, combine, {result, term}});
  }
  return result;
}

bool is_worth_unrolling(const KernelDraft& draft) {
  const KernelDescription& kernel = draft.kernel;
  const std::vector<ReductionPass> passes = reduction_passes(kernel);
  if (passes.size() != 1 || !passes[0].stores.empty() || has_column_sums(kernel.stores)) return false;

  const LaneAnalysis analysis(kernel.exprs, {});
  std::int64_t repeated = 0;
  bool divides = false;  // To find a point's place in a window of several axes, which costs more than its load.
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    if (expr.kind == ExprKind::kReduce && expr.operands.size() > 1) return false;
    if (!analysis.depends_on(id, Dim::kReduced)) continue;
    ++repeated;
    divides |= expr.kind == ExprKind::kQuotient;
  }
  const std::int64_t points = draft.extent(Dim::kReduced);
  return (divides || points <= kFewPoints) && points <= kMostUnrolledExprs / (repeated + 1);
}

ScalarProgram unroll_reductions(const ScalarProgram& program) {
  ScalarProgram unrolled = empty_like(program, program.extents);
  unrolled.extents[Dim::kReduced] = 1;
  PerDim<ExprId> at = coordinates_of(unrolled);
  std::vector<Substitution> points;
  for (std::int64_t i = 0; i < program.extents[Dim::kReduced]; ++i) {
    at[Dim::kReduced] = unrolled.algebra.constant(i);
    points.emplace_back(program.algebra, unrolled.algebra, at);
  }
  const std::vector<Expr>& exprs = program.algebra.exprs();
  for (ExprId id = 0; id < exprs.size(); ++id) {
    const Expr& expr = exprs[id];
    if (expr.kind != ExprKind::kReduce) continue;
    std::vector<ExprId> terms;
    terms.reserve(points.size());
    for (Substitution& point : points) terms.push_back(point(expr.operands[0]));
    points[0].define(id, chain(unrolled.algebra, expr.op, expr.dtype, terms, expr.immediate != 0));
  }
  for (const Store& store : program.stores) unrolled.stores.push_back(points[0](store));
  return unrolled;
}

}  // namespace sinter
