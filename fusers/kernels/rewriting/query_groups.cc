#include "fusers/kernels/rewriting/query_groups.h"

#include <algorithm>
#include <vector>

#include "fusers/kernels/rewriting/substitution.h"
#include "ir/attention_layout.h"
#include "ir/lanes.h"

namespace sinter {
namespace {

// With this many rows, arithmetic takes longer than fetching the keys.
constexpr std::int64_t kMostGroupedRows = 64;

std::optional<ScalarProgram> in_groups_of(std::int64_t heads, const ScalarProgram& program) {
  const std::int64_t queries = program.extents[Dim::kRow];
  ScalarProgram grouped = empty_like(program, program.extents);
  grouped.extents[Dim::kBatch] /= heads;
  grouped.extents[Dim::kRow] *= heads;
  IndexAlgebra& algebra = grouped.algebra;
  PerDim<ExprId> at = coordinates_of(grouped);
  at[Dim::kBatch] = algebra.scale_add(at[Dim::kBatch], heads, algebra.quotient(at[Dim::kRow], queries));
  at[Dim::kRow] = algebra.remainder(at[Dim::kRow], queries);
  Substitution moved(program.algebra, algebra, at);

  for (const Expr& expr : program.algebra.exprs()) {
    if (expr.kind != ExprKind::kScore && expr.kind != ExprKind::kProduct) continue;
    const ExprId right = moved(expr.operands[1]);
    if (LaneAnalysis(algebra.exprs(), {}).depends_on(right, Dim::kRow)) return std::nullopt;
  }
  for (const Store& store : program.stores) grouped.stores.push_back(moved(store));
  return grouped;
}

}  // namespace

std::optional<ScalarProgram> group_queries(const ScalarProgram& program) {
  const std::int64_t queries = program.extents[Dim::kRow];
  if (queries > kMostStreamedQueries) return std::nullopt;
  for (std::int64_t heads = kMostGroupedRows / queries; heads > 1; --heads) {
    if (program.extents[Dim::kBatch] % heads != 0) continue;
    if (std::optional<ScalarProgram> grouped = in_groups_of(heads, program)) return grouped;
  }
  return std::nullopt;
}

}  // namespace sinter
