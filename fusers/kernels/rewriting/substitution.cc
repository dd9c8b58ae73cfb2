#include "fusers/kernels/rewriting/substitution.h"

#include <limits>
#include <utility>

namespace sinter {
namespace {

constexpr ExprId kNotCopied = std::numeric_limits<ExprId>::max();

}  // namespace

Substitution::Substitution(const IndexAlgebra& from, IndexAlgebra& to, const PerDim<ExprId>& coordinates)
    : from_(from), to_(to), coordinates_(coordinates), copies_(from.exprs().size(), kNotCopied) {}

ExprId Substitution::operator()(ExprId id) {
  if (copies_[id] == kNotCopied) copies_[id] = copy(from_.exprs()[id]);
  return copies_[id];
}

Store Substitution::operator()(Store store) {
  store.index = (*this)(store.index);
  store.value = (*this)(store.value);
  return store;
}

ExprId Substitution::copy(Expr expr) {
  for (ExprId& operand : expr.operands) operand = (*this)(operand);
  const auto& operands = expr.operands;
  switch (expr.kind) {
    case ExprKind::kDimension:
      return coordinates_[static_cast<Dim>(expr.immediate)];
    case ExprKind::kSum: {
      ExprId sum = to_.constant(expr.sizes.back().value);
      for (std::size_t i = 0; i < operands.size(); ++i) sum = to_.scale_add(operands[i], expr.sizes[i].value, sum);
      return sum;
    }
    case ExprKind::kQuotient:
      return to_.quotient(operands[0], expr.sizes[0].value);
    case ExprKind::kRemainder:
      return to_.remainder(operands[0], expr.sizes[0].value);
    case ExprKind::kClamp:
      return to_.clamp(operands[0], expr.sizes[0].value);
    case ExprKind::kBelow:
      return to_.below(operands[0], expr.sizes[0].value);
    case ExprKind::kLookup:
      return to_.lookup(operands[0], expr.sizes[0].value, static_cast<std::uint32_t>(expr.immediate));
    default:
      return expr.op == Op::kWhere ? to_.select(operands[0], operands[1], operands[2]) : to_.value(std::move(expr));
  }
}

}  // namespace sinter
