#include "fusers/kernels/rewriting/byte_products.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace sinter {
namespace {

constexpr int kBytes = 4;
constexpr std::uint32_t kEachByte = 0x01010101;
// A whole byte is too large for an operand of `ExprKind::kByteDot`, and is taken as two of these.
constexpr int kNibble = 4;

/// `scale * field + offset`, with the field at a fixed place. The offset may be `kNoExpr`.
struct Decoded {
  ExprId scale = kNoExpr;
  ExprId offset = kNoExpr;
  ExprId word = kNoExpr;
  std::int64_t first_bit = 0;
  int width = 0;
  int zero = 0;

  friend bool operator==(const Decoded&, const Decoded&) = default;
};

/// The first of four products.
struct Quad {
  [[nodiscard]] bool is_scaled_like(const Quad& other) const {
    return vector.scale == other.vector.scale && weight.scale == other.weight.scale &&
           weight.offset == other.weight.offset && weight.zero == other.weight.zero;
  }

  Decoded vector;
  Decoded weight;
};

class ByteSummer {
 public:
  explicit ByteSummer(IndexAlgebra& algebra) : algebra_(algebra) {}

  ExprId run(std::span<const Factors> products) {
    std::vector<Quad> quads;
    for (; products.size() >= kBytes; products = products.subspan(kBytes)) {
      const std::optional<Decoded> vector = bytes_of_a_word(products.first(kBytes), &Factors::vector);
      const std::optional<Decoded> weight = bytes_of_a_word(products.first(kBytes), &Factors::weight);
      if (!vector || !weight || vector->width != 8 || vector->offset != kNoExpr) return kNoExpr;
      quads.push_back({*vector, *weight});
    }
    if (!products.empty()) return kNoExpr;

    ExprId total = kNoExpr;
    for (auto first = quads.begin(); first != quads.end();) {
      const auto end = std::find_if(first, quads.end(), [&](const Quad& quad) { return !quad.is_scaled_like(*first); });
      total = add_product(first->vector.scale, weighted({first, end}), total);
      first = end;
    }
    return total;
  }

 private:
  [[nodiscard]] std::optional<Decoded> decoded(ExprId id) const {
    const Expr& expr = algebra_.exprs()[id];
    const bool has_offset = expr.kind == ExprKind::kMultiplyAdd;
    if (!has_offset && (expr.kind != ExprKind::kApply || expr.op != Op::kMultiply)) return std::nullopt;
    const Expr& field = algebra_.exprs()[expr.operands[1]];
    if (field.kind != ExprKind::kField) return std::nullopt;
    const IndexAlgebra::Range place = algebra_.range(field.operands[1]);
    if (place.low != place.high) return std::nullopt;
    const auto [width, zero] = BitField::of(field);
    return Decoded{
        expr.operands[0], has_offset ? expr.operands[2] : kNoExpr, field.operands[0], place.low, width, zero};
  }

  [[nodiscard]] std::optional<Decoded> bytes_of_a_word(std::span<const Factors> four, ExprId Factors::* side) const {
    const std::optional<Decoded> first = decoded(four[0].*side);
    if (!first) return std::nullopt;
    Decoded next = *first;
    for (const Factors& factors : four.subspan(1)) {
      next.first_bit += 8;
      if (decoded(factors.*side) != next) return std::nullopt;
    }
    return first;
  }

  // The sum of the weights times the vector's codes. Those of a block of 32 stay below 2^24, so they convert exactly.
  ExprId weighted(std::span<const Quad> quads) {
    ExprId dots = constant(i32, 0);
    ExprId codes = constant(i32, 0);
    for (const auto& [vector, weight] : quads) {
      const ExprId bytes = apply(Op::kXor, vector.word, constant(u32, vector.zero * kEachByte));
      const auto dot = [&](ExprId with) { return algebra_.value({ExprKind::kByteDot, i32, {}, {with, bytes}}); };
      const auto part = [&](std::int64_t first_bit, int width) {
        const ExprId lowered = apply(Op::kShiftRight, weight.word, constant(u32, first_bit));
        return dot(apply(Op::kAnd, lowered, constant(u32, ((1U << width) - 1) * kEachByte)));
      };
      dots = apply(Op::kAdd, dots, part(weight.first_bit, weight.width == 8 ? kNibble : weight.width));
      if (weight.width == 8) {
        dots = apply(Op::kAdd, dots, apply(Op::kMultiply, part(kNibble, kNibble), constant(i32, 1 << kNibble)));
      }
      codes = apply(Op::kAdd, codes, dot(constant(u32, kEachByte)));
    }
    const Decoded& weight = quads.front().weight;
    dots = apply(Op::kSubtract, dots, apply(Op::kMultiply, codes, constant(i32, weight.zero)));
    const ExprId offsets = weight.offset == kNoExpr ? kNoExpr : add_product(weight.offset, real(codes), kNoExpr);
    return add_product(weight.scale, real(dots), offsets);
  }

  ExprId constant(DType dtype, std::uint64_t bits) {
    return algebra_.value({.kind = ExprKind::kConstant, .dtype = dtype, .immediate = bits});
  }
  ExprId apply(Op op, ExprId a, ExprId b) {
    return algebra_.value({ExprKind::kApply, algebra_.exprs()[a].dtype, op, {a, b}});
  }
  ExprId real(ExprId integer) { return algebra_.value({ExprKind::kApply, f32, Op::kCast, {integer}}); }
  ExprId add_product(ExprId a, ExprId b, ExprId sum) {
    return sum == kNoExpr ? apply(Op::kMultiply, a, b) : algebra_.value({ExprKind::kMultiplyAdd, f32, {}, {a, b, sum}});
  }

  IndexAlgebra& algebra_;
};

}  // namespace

bool multiplies_bytes(const Target& target) {
  return target.kind == DeviceKind::kCpu && target.architecture.starts_with("x86") && target.vector_bytes >= 32;
}

ExprId sum_in_integers(IndexAlgebra& algebra, std::span<const Factors> products) {
  return ByteSummer(algebra).run(products);
}

}  // namespace sinter
