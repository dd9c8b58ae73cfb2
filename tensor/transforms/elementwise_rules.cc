// The partial derivatives of the elementwise primitives. At ties and singular points they are PyTorch's.
#include <numbers>

#include "tensor/ops/formula.h"
#include "tensor/ops/promotion.h"
#include "tensor/transforms/rules.h"

namespace sinter {
namespace {

constexpr long double kErfSlope = 2 * std::numbers::inv_sqrtpi_v<long double>;

/// An op's operands `a` and `b`, its result `y`, and the factor `t` of the derivative by one of them.
struct Point {
  Formula a;
  Formula b;
  Formula y;
  Formula t;
  bool by_first;
  /// The composition that the op is part of, which may have a convention of its own.
  std::string_view tag;
};

Tensor of_extreme(Op op, const Point& at) {
  const auto& [a, b, y, t, by_first, tag] = at;
  if (tag == "relu") return select(y <= 0, 0, t);
  const auto beats = [&](const Formula& one, const Formula& other) {
    return op == Op::kMaximum ? other < one : one < other;
  };
  if (tag == "clip") return select(by_first ? beats(a, b) | same(a, b) : beats(b, a), t, 0);
  return select(by_first ? beats(b, a) : beats(a, b), 0, select(same(a, b), t * 0.5, t));
}

Tensor of_power(const Point& at) {
  const auto& [a, b, y, t, by_first, tag] = at;
  if (by_first) return select(same(b, 0), 0, t * (b * Formula::apply(Op::kPow, a, b - 1)));
  return select(same(a, 0) & (0 <= b), 0, t * (y * a.apply(Op::kLog)));
}

Tensor of_angle(const Point& at) {
  const auto& [a, b, y, t, by_first, tag] = at;
  const Formula length = Formula::apply(Op::kHypot, a, b);  // Its square may leave the dtype's range.
  return select(same(length, 0), 0, t * ((by_first ? b : -a) / length / length));
}

// NOLINTNEXTLINE(readability-function-cognitive-complexity): it is a table.
Tensor partial(Op op, const Point& at) {
  const auto& [a, b, y, t, by_first, tag] = at;
  switch (op) {
    case Op::kAdd:
      return t;
    case Op::kSubtract:
      return by_first ? t : -t;
    case Op::kNegative:
      return -t;
    case Op::kMultiply:
      return t * (by_first ? b : a);
    case Op::kDivide:
      return by_first ? t / b : -(t / b) * y;
    case Op::kRemainder:
      return by_first ? t : -t * Formula::apply(Op::kFloorDivide, a, b);
    case Op::kAbs:  // In a power it only clears the sign of a root of zero.
      return tag == "pow" ? t : select(0 < a, t, select(a < 0, -t, 0));
    case Op::kCopysign:
      return select(same(a, 0), 0, select(same(a < 0, y < 0), t, -t));
    case Op::kMaximum:
    case Op::kMinimum:
      return of_extreme(op, at);
    case Op::kPow:
      return of_power(at);
    case Op::kSqrt:
      return tag == "std" ? select(same(y, 0), 0, t / (y + y)) : t / (y + y);
    case Op::kRsqrt:
      return t * (y * y * y * -0.5);
    case Op::kExp:
    case Op::kRoughExp:
      return t * y;
    case Op::kExpm1:
      return t * (y + 1);
    case Op::kLog:
      return t / a;
    case Op::kLog1p:
      return t / (a + 1);
    case Op::kLog2:
      return t / (a * std::numbers::ln2_v<long double>);
    case Op::kLog10:
      return t / (a * std::numbers::ln10_v<long double>);
    case Op::kLogaddexp:
      return t * (by_first ? a - b : b - a).apply(Op::kSigmoid);
    case Op::kSigmoid:
    case Op::kRoughSigmoid:
      return t * (y * (1 - y));
    case Op::kErf:
      return t * ((-(a * a)).apply(Op::kExp) * kErfSlope);
    case Op::kErfc:
    case Op::kRoughErfc:
      return t * ((-(a * a)).apply(op == Op::kErfc ? Op::kExp : Op::kRoughExp) * -kErfSlope);
    case Op::kSin:
      return t * a.apply(Op::kCos);
    case Op::kCos:
      return t * -a.apply(Op::kSin);
    case Op::kTan:
      return t * ((y * y) + 1);
    case Op::kAsin:
    case Op::kAcos:
      return (op == Op::kAsin ? t : -t) * ((1 - a) * (1 + a)).apply(Op::kRsqrt);
    case Op::kAtan:
      return t / ((a * a) + 1);
    case Op::kAtan2:
      return of_angle(at);
    case Op::kHypot:
      return t * ((by_first ? a : b) / y);
    case Op::kSinh:
      return t * a.apply(Op::kCosh);
    case Op::kCosh:
      return t * a.apply(Op::kSinh);
    case Op::kTanh:
      return t * (1 - (y * y));
    case Op::kAsinh:
      return t / Formula::apply(Op::kHypot, a, 1);
    case Op::kAcosh:
      return t * ((a - 1).apply(Op::kRsqrt) * (a + 1).apply(Op::kRsqrt));
    case Op::kAtanh:
      return t / ((1 - a) * (1 + a));
    case Op::kBarrier:
      return t.apply(Op::kBarrier);
    default:
      throw Error(ErrorCode::kInternal, "there is no rule for the derivative of " + std::string(info(op).name));
  }
}

}  // namespace

Tensor times_partial(const StepSite& site, std::size_t operand, const Tensor& factor) {
  const auto& [step, r, operands, result] = site;
  if (step.op == Op::kWhere) {
    return operand == 1 ? r.select(operands[0], factor, literal(0)) : r.select(operands[0], literal(0), factor);
  }
  // A formula of several ops rounds once, as the op does, and its literals keep their digits.
  const bool is_exact = dependence_of(step.op) == Dependence::kLinear || step.op == Op::kMultiply;
  const DType dtype = is_exact ? result.dtype() : working_type(result.dtype());
  const auto wide = [&, &r = r](const Tensor& x) { return Formula(r, r.cast(x, dtype)); };
  const Point at{wide(operands.front()), wide(operands.back()), wide(result),
                 wide(factor),           operand == 0,          step.origin.tag};
  return r.cast(partial(step.op, at), result.dtype());
}

}  // namespace sinter
