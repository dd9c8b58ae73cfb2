// Elementwise arithmetic, comparisons, logic and casts.
#include "onnx/ops/compositions.h"
#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

// Since then operands broadcast as NumPy's do.
constexpr std::int64_t kBroadcasting = 7;

template <Tensor (*Function)(Tensor, Location)>
Tensors unary(const Call& call) {
  return {Function(call[0], Location::current())};
}

template <Tensor (*Function)(Operand, Operand)>
Tensors binary(const Call& call) {
  return {Function(call[0], call[1])};
}

template <Tensor (*Function)(Operand, Operand)>
Tensor folded(const Call& call) {
  Tensor result = call[0];
  for (std::size_t i = 1; i < call.input_count(); ++i) result = Function(result, call[i]);
  return result;
}

Tensor product(const Call& call) {
  if (std::optional<Tensor> activation = recognize_gelu(call)) return *activation;
  return call[0] * call[1];
}

// Where a quotient that is rounded down differs from one that is truncated.
Tensor rounds_away(const Tensor& a, const Tensor& b) {
  return not_equal(remainder(a, b), 0) && not_equal(a < 0, b < 0);
}

Tensor quotient(const Call& call) {
  const Tensor a = call[0];
  const Tensor b = call[1];
  if (is_floating(a.dtype())) return a / b;
  return floor_divide(a, b) + astype(rounds_away(a, b), a.dtype());
}

Tensor modulo(const Call& call) {
  const Tensor a = call[0];
  const Tensor b = call[1];
  if (!call.flag("fmod")) return remainder(a, b);
  if (is_floating(a.dtype())) return copysign(remainder(abs(a), abs(b)), a);
  return where(rounds_away(a, b), remainder(a, b) - b, remainder(a, b));
}

Tensor power(const Call& call) {
  const Tensor base = call[0];
  const Value& exponent = call.value(1);
  const std::optional<long double> number = exponent.known_number();
  if (number && is_floating(base.dtype()) && exponent.shape.size() <= base.shape().size()) {
    if (*number == 2) return square(base);
    if (*number == 3) return square(base) * base;
  }
  DType common = result_type(base.dtype(), exponent.dtype);
  if (is_floating(common)) {
    const bool is_exact_in_f64 = !is_floating(base.dtype()) && properties(call.device()).target.has_f64;
    common = is_exact_in_f64 ? f64 : (base.dtype() == exponent.dtype ? common : working_type(common));
  }
  return astype(pow(astype(base, common), astype(call[1], common)), base.dtype());
}

Tensor average(const Call& call) { return folded<add>(call) / call.input_count(); }

Tensor shift(const Call& call) {
  const bool goes_left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return goes_left ? bitwise_left_shift(call[0], call[1]) : bitwise_right_shift(call[0], call[1]);
}

Tensor is_infinite(const Call& call) {
  const Tensor x = call[0];
  return isinf(x) && where(x < 0, call.flag("detect_negative", true), call.flag("detect_positive", true));
}

Tensor clipped(const Call& call) {
  Tensor x = call[0];
  if (call.has(1)) x = maximum(x, reshape(call[1], {}));
  return call.has(2) ? minimum(x, reshape(call[2], {})) : x;
}

Tensor chosen(const Call& call) { return where(call[0], call[1], call[2]); }
Tensor cast(const Call& call) { return astype(call[0], call.dtype("to")); }
Tensor cast_like(const Call& call) { return astype(call[0], call.value(1).dtype); }
Tensor error_function(const Call& call) { return astype(erf(call[0]), call.value(0).dtype); }

}  // namespace

OpTable arithmetic_ops() {
  return {{"Abs", unary<abs>},
          {"Acos", unary<acos>},
          {"Acosh", unary<acosh>},
          {"Add", binary<add>, kBroadcasting},
          {"And", binary<logical_and>, kBroadcasting},
          {"Asin", unary<asin>},
          {"Asinh", unary<asinh>},
          {"Atan", unary<atan>},
          {"Atanh", unary<atanh>},
          {"BitShift", one<shift>},
          {"BitwiseAnd", binary<bitwise_and>},
          {"BitwiseNot", unary<bitwise_invert>},
          {"BitwiseOr", binary<bitwise_or>},
          {"BitwiseXor", binary<bitwise_xor>},
          {"Cast", one<cast>},
          {"CastLike", one<cast_like>, 15, 1},
          {"Ceil", unary<ceil>},
          {"Clip", one<clipped>},
          {"Cos", unary<cos>},
          {"Cosh", unary<cosh>},
          {"Div", one<quotient>, kBroadcasting},
          {"Equal", binary<equal>},
          {"Erf", one<error_function>},
          {"Exp", unary<exp>},
          {"Expm1", unary<expm1>},
          {"Floor", unary<floor>},
          {"Greater", binary<greater>},
          {"GreaterOrEqual", binary<greater_equal>},
          {"Identity", unary<positive>},
          {"IsInf", one<is_infinite>, 10},
          {"IsNaN", unary<isnan>},
          {"Less", binary<less>},
          {"LessOrEqual", binary<less_equal>},
          {"Log", unary<log>},
          {"Log1p", unary<log1p>},
          {"Max", one<folded<maximum>>},
          {"Mean", one<average>},
          {"Min", one<folded<minimum>>},
          {"Mod", one<modulo>},
          {"Mul", one<product>, kBroadcasting},
          {"Neg", unary<negative>},
          {"Not", unary<logical_not>, 1},
          {"Or", binary<logical_or>, kBroadcasting},
          {"Pow", one<power>},
          {"Reciprocal", unary<reciprocal>},
          {"Round", unary<round>},
          {"Sign", unary<sign>},
          {"Sin", unary<sin>},
          {"Sinh", unary<sinh>},
          {"Sqrt", unary<sqrt>},
          {"Sub", binary<subtract>, kBroadcasting},
          {"Sum", one<folded<add>>},
          {"Tan", unary<tan>},
          {"Tanh", unary<tanh>},
          {"Where", one<chosen>},
          {"Xor", binary<logical_xor>, kBroadcasting}};
}

}  // namespace sinter::onnx
