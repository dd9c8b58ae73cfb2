// The elementwise functions of several operands, some of which may be numbers.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "ir/interpreter/element.h"
#include "sinter/elementwise.h"
#include "tensor/ops/promotion.h"
#include "tensor/region.h"

namespace sinter {
namespace {

// The checked operands of a binary function, with the dtype and the shape in which they meet.
class Pair {
 public:
  Pair(std::string_view name, DTypeSet allowed, Operand& a, Operand& b)
      : call(name, a.location, {tensor_in(a), tensor_in(b)}), location(a.location), dtype(common_type({&a, &b})) {
    if (a.is_number && b.is_number) call.fail(ErrorCode::kInvalidArgument, "one operand must be a tensor");
    if (allowed == DTypeSet::kFloating) dtype = floating_type(dtype);
    call.check_dtype(dtype, allowed);
    shape = check_conformable(call, {&a, &b}, dtype);
  }

  [[nodiscard]] Tensor apply(Op op, DType operand_dtype, Operand&& a, Operand&& b) const {
    const Recorder r = call.primitive();
    std::array operands = {r.conform(to_term(std::move(a)), operand_dtype, shape),
                           r.conform(to_term(std::move(b)), operand_dtype, shape)};
    const DType result = info(op).result == ResultRule::kBool ? boolean : operand_dtype;
    return record(op, result, shape, operands, {}, {location});
  }

  Call call;
  Location location;
  DType dtype;
  Shape shape;
};

// An op that selects, compares or works on bits. A number takes the dtype of the tensor.
Tensor exact(std::string_view name, Op op, Operand&& a, Operand&& b) {
  const Pair pair(name, info(op).dtypes, a, b);
  return pair.apply(op, pair.dtype, std::move(a), std::move(b));
}

// `b op a`, with the operands reported in the caller's order.
Tensor mirrored(std::string_view name, Op op, Operand&& a, Operand&& b) {
  const Pair pair(name, info(op).dtypes, a, b);
  return pair.apply(op, pair.dtype, std::move(b), std::move(a));
}

// An op whose result is rounded. Beside f16 or bf16 a number keeps the precision of f32: `x * 1e5` need not overflow.
Tensor rounded(const Pair& pair, Op op, Operand&& a, Operand&& b) {
  const DType working = is_half(pair.dtype) && (a.is_number || b.is_number) ? f32 : pair.dtype;
  return pair.call.primitive().cast(pair.apply(op, working, std::move(a), std::move(b)), pair.dtype);
}

Tensor arithmetic(Op op, Operand&& a, Operand&& b) {
  const Pair pair(info(op).name, info(op).dtypes, a, b);
  return rounded(pair, op, std::move(a), std::move(b));
}

// Arithmetic that, as in PyTorch, is `boolean_op` for two booleans.
Tensor arithmetic_or(Op boolean_op, Op op, Operand&& a, Operand&& b) {
  const Pair pair(info(op).name, DTypeSet::kAny, a, b);
  return rounded(pair, pair.dtype == boolean ? boolean_op : op, std::move(a), std::move(b));
}

Tensor logical(std::string_view name, Op op, Operand&& a, Operand&& b) {
  for (Operand* operand : {&a, &b}) operand->number = operand->number.value != 0;
  const Pair pair(name, DTypeSet::kAny, a, b);
  return pair.apply(op, boolean, std::move(a), std::move(b));
}

// The exponents for which `cheap_power` has a formula.
constexpr long double kCheapExponents[] = {1, 2, 3, -1, 0.5, -0.5};

Tensor cheap_power(const Recorder& r, const Tensor& x, long double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return r.apply(Op::kMultiply, x, x);
  if (exponent == 3) return r.apply(Op::kMultiply, r.apply(Op::kMultiply, x, x), x);
  if (exponent == -1) return r.apply(Op::kDivide, literal(1), x);
  // A power differs from a root at -0 and -infinity, which it treats as their magnitudes.
  Tensor root = r.apply(Op::kAbs, r.apply(exponent > 0 ? Op::kSqrt : Op::kRsqrt, x));
  return r.select(r.apply(Op::kEqual, x, literal(-HUGE_VAL)), literal(exponent > 0 ? HUGE_VAL : 0), std::move(root));
}

// Floats of one sign are ordered as their bits are.
Tensor neighbour(const Recorder& r, const Tensor& from, const Tensor& to) {
  const DType dtype = from.dtype();
  const Tensor bits = r.bitcast(from, bits_type(dtype));
  const Tensor outward = r.apply(Op::kEqual, r.apply(Op::kLess, from, to), r.apply(Op::kLess, literal(0), from));
  Tensor result = r.select(outward, r.apply(Op::kAdd, bits, literal(1)), r.apply(Op::kSubtract, bits, literal(1)));
  result = r.bitcast(std::move(result), dtype);

  const Tensor smallest = r.apply(Op::kCopysign, literal(decode_element(1, dtype)), to);
  result = r.select(r.apply(Op::kEqual, from, literal(0)), smallest, result);
  result = r.select(r.apply(Op::kEqual, from, to), to, result);
  const Tensor unordered = r.apply(Op::kOr, r.apply(Op::kNotEqual, from, from), r.apply(Op::kNotEqual, to, to));
  return r.select(unordered, literal(NAN), result);
}

}  // namespace

Tensor add(Operand a, Operand b) { return arithmetic_or(Op::kOr, Op::kAdd, std::move(a), std::move(b)); }
Tensor multiply(Operand a, Operand b) { return arithmetic_or(Op::kAnd, Op::kMultiply, std::move(a), std::move(b)); }
Tensor subtract(Operand a, Operand b) { return arithmetic(Op::kSubtract, std::move(a), std::move(b)); }
Tensor divide(Operand a, Operand b) { return arithmetic(Op::kDivide, std::move(a), std::move(b)); }
Tensor floor_divide(Operand a, Operand b) { return arithmetic(Op::kFloorDivide, std::move(a), std::move(b)); }
Tensor remainder(Operand a, Operand b) { return arithmetic(Op::kRemainder, std::move(a), std::move(b)); }
Tensor hypot(Operand a, Operand b) { return arithmetic(Op::kHypot, std::move(a), std::move(b)); }
Tensor logaddexp(Operand a, Operand b) { return arithmetic(Op::kLogaddexp, std::move(a), std::move(b)); }
Tensor atan2(Operand a, Operand b) { return arithmetic(Op::kAtan2, std::move(a), std::move(b)); }

#define SINTER_BINARY(function, form, op) \
  Tensor function(Operand a, Operand b) { return form(#function, Op::op, std::move(a), std::move(b)); }

SINTER_BINARY(maximum, exact, kMaximum)
SINTER_BINARY(minimum, exact, kMinimum)
SINTER_BINARY(copysign, exact, kCopysign)
SINTER_BINARY(equal, exact, kEqual)
SINTER_BINARY(not_equal, exact, kNotEqual)
SINTER_BINARY(less, exact, kLess)
SINTER_BINARY(less_equal, exact, kLessEqual)
SINTER_BINARY(greater, mirrored, kLess)
SINTER_BINARY(greater_equal, mirrored, kLessEqual)
SINTER_BINARY(logical_and, logical, kAnd)
SINTER_BINARY(logical_or, logical, kOr)
SINTER_BINARY(logical_xor, logical, kXor)
SINTER_BINARY(bitwise_and, exact, kAnd)
SINTER_BINARY(bitwise_or, exact, kOr)
SINTER_BINARY(bitwise_xor, exact, kXor)
SINTER_BINARY(bitwise_left_shift, exact, kShiftLeft)
SINTER_BINARY(bitwise_right_shift, exact, kShiftRight)

#undef SINTER_BINARY

Tensor pow(Operand a, Operand b) {
  const Pair pair("pow", DTypeSet::kNumeric, a, b);
  const long double exponent = b.number.value;
  const bool is_cheap =
      b.is_number && std::ranges::count(kCheapExponents, exponent) != 0 && (is_floating(pair.dtype) || exponent > 0);
  if (!is_cheap) return rounded(pair, Op::kPow, std::move(a), std::move(b));
  // A cube rounds twice, which f16 and bf16 have no bits to spare for.
  const DType working = is_half(pair.dtype) && exponent == 3 ? f32 : pair.dtype;
  const Recorder r = pair.call.composition();
  return r.cast(cheap_power(r, r.cast(std::move(a.tensor), working), exponent), pair.dtype);
}

Tensor nextafter(Operand a, Operand b) {
  const Pair pair("nextafter", DTypeSet::kFloating, a, b);
  const Recorder r = pair.call.composition();
  // It is a step function, but one that follows its first operand.
  const auto backward = [](const Tensors& /*inputs*/, const Tensor& cotangent) { return Tensors{cotangent, {}}; };
  return with_rule(Region::Kind::kOverride, 2, r.origin(), backward, std::bind_front(neighbour, r),
                   r.conform(to_term(std::move(a)), pair.dtype, pair.shape),
                   r.conform(to_term(std::move(b)), pair.dtype, pair.shape));
}

Tensor where(Tensor condition, Operand a, Operand b, Location location) {
  const Call call("where", location, {&condition, tensor_in(a), tensor_in(b)});
  if (condition.dtype() != boolean) call.fail(ErrorCode::kDTypeMismatch, "the condition must be boolean");
  const DType dtype = common_type({&a, &b});
  const Shape shape = check_conformable(call, {&a, &b}, dtype, condition.shape());
  const Recorder r = call.primitive();
  Tensor mask = r.broadcast(std::move(condition), shape);
  Tensor chosen = r.conform(to_term(std::move(a)), dtype, shape);
  return r.select(std::move(mask), std::move(chosen), r.conform(to_term(std::move(b)), dtype, shape));
}

Tensor clip(Tensor x, std::optional<Operand> low, std::optional<Operand> high, Location location) {
  Operand value(std::move(x));
  const Call call("clip", location,
                  {&value.tensor, low ? tensor_in(*low) : nullptr, high ? tensor_in(*high) : nullptr});
  const std::initializer_list<const Operand*> operands = {&value, low ? &*low : nullptr, high ? &*high : nullptr};
  const DType dtype = common_type(operands);
  const Shape shape = check_conformable(call, operands, dtype);
  const Recorder r = call.composition();
  Tensor result = r.conform(std::move(value.tensor), dtype, shape);
  if (low) result = r.apply(Op::kMaximum, std::move(result), r.conform(to_term(std::move(*low)), dtype, shape));
  if (high) result = r.apply(Op::kMinimum, std::move(result), r.conform(to_term(std::move(*high)), dtype, shape));
  return result;
}

}  // namespace sinter
