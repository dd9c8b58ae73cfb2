#include "ir/interpreter/blocks.h"

#include <array>
#include <bit>

#include "ir/block_format.h"
#include "ir/interpreter/element.h"
#include "ir/interpreter/scalar_ops.h"

namespace sinter {
namespace {

using Elements = std::vector<std::uint64_t>;

float real(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
std::uint64_t bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }

/// The expressions of a dequantize at one position after another. Indices wrap, so a negative term is no trouble.
class Evaluation {
 public:
  Evaluation(const std::vector<Expr>& exprs, std::array<const Elements*, 2> planes)
      : exprs_(exprs), planes_(planes), values_(exprs.size()) {}

  std::uint64_t at(std::int64_t position, ExprId result) {
    for (ExprId id = 0; id <= result; ++id) values_[id] = evaluate(exprs_[id], position);
    return values_[result];
  }

 private:
  [[nodiscard]] std::uint64_t evaluate(const Expr& expr, std::int64_t position) const {
    const auto operand = [&](std::size_t i) { return i < expr.operands.size() ? values_[expr.operands[i]] : 0; };
    const auto size = [&](std::size_t i) { return static_cast<std::uint64_t>(expr.sizes[i].value); };
    switch (expr.kind) {
      case ExprKind::kDimension:
        return position;
      case ExprKind::kSum: {
        std::uint64_t sum = size(expr.operands.size());
        for (std::size_t i = 0; i < expr.operands.size(); ++i) sum += operand(i) * size(i);
        return sum;
      }
      case ExprKind::kQuotient:
        return operand(0) / size(0);
      case ExprKind::kRemainder:
        return operand(0) % size(0);
      case ExprKind::kBelow:
        return operand(0) < size(0) ? 1 : 0;
      case ExprKind::kPosition:
        return operand(0);
      case ExprKind::kConstant:
        return expr.immediate;
      case ExprKind::kLoad:
        return (*planes_[expr.immediate])[operand(0)];
      case ExprKind::kField: {
        const BitField field = BitField::of(expr);
        return bits_of(static_cast<float>(static_cast<int>((operand(0) >> operand(1)) & field.mask()) - field.zero));
      }
      case ExprKind::kMultiplyAdd:
        return bits_of((real(operand(0)) * real(operand(1))) + real(operand(2)));
      default:
        return apply_to_element(expr.op, expr.dtype, exprs_[expr.operands[0]].dtype,
                                {operand(0), operand(1), operand(2)});
    }
  }

  const std::vector<Expr>& exprs_;
  std::array<const Elements*, 2> planes_;
  Elements values_;
};

}  // namespace

Elements interpret_dequantize(const Graph& graph, const Node& node, std::span<const Elements> values) {
  IndexAlgebra algebra;
  const auto read = [&](int operand, ExprId index) {
    const DType dtype = graph.operand(node, operand).dtype;
    return algebra.value({ExprKind::kLoad, dtype, {}, {index}, {}, static_cast<std::uint64_t>(operand)});
  };
  const ExprId value = decode_element_at(algebra, graph, node, algebra.dimension(Dim::kElement, node.elements()), read);
  Evaluation evaluation(algebra.exprs(), {&values[node.operands[0]], &values[node.operands[1]]});
  Elements result(node.elements());
  for (std::int64_t i = 0; i < node.elements(); ++i) result[i] = cast_element(evaluation.at(i, value), f32, node.dtype);
  return result;
}

}  // namespace sinter
