// The elementwise functions of one tensor.
#include <cmath>
#include <utility>

#include "sinter/elementwise.h"
#include "sinter/eval.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

// A primitive of one operand. One that takes only floats is given integers as f32.
Tensor unary(std::string_view name, Op op, Tensor x, Location location) {
  const Call call(name, location, {&x});
  const DType dtype = info(op).dtypes == DTypeSet::kFloating ? floating_type(x.dtype()) : x.dtype();
  call.check_dtype(dtype, info(op).dtypes);
  const Recorder r = call.primitive();
  return r.apply(op, r.cast(std::move(x), dtype));
}

Tensor rounding(Op op, Tensor x, Location location) {
  const Call call(info(op).name, location, {&x});
  if (!is_floating(x.dtype())) return x;
  return call.primitive().apply(op, std::move(x));
}

// Compares the magnitude with infinity. Every integer is finite.
Tensor against_infinity(std::string_view name, Op comparison, Tensor x, Location location) {
  const Recorder r = Call(name, location, {&x}).composition();
  if (!is_floating(x.dtype())) return r.conform(literal(comparison == Op::kLess ? 1 : 0), boolean, x.shape());
  return r.apply(comparison, r.apply(Op::kAbs, std::move(x)), literal(HUGE_VAL));
}

}  // namespace

#define SINTER_UNARY(function, op) \
  Tensor function(Tensor x, Location location) { return unary(#function, Op::op, std::move(x), location); }

SINTER_UNARY(fusion_barrier, kBarrier)
SINTER_UNARY(negative, kNegative)
SINTER_UNARY(abs, kAbs)
SINTER_UNARY(bitwise_invert, kNot)
SINTER_UNARY(sqrt, kSqrt)
SINTER_UNARY(rsqrt, kRsqrt)
SINTER_UNARY(exp, kExp)
SINTER_UNARY(expm1, kExpm1)
SINTER_UNARY(log, kLog)
SINTER_UNARY(log1p, kLog1p)
SINTER_UNARY(log2, kLog2)
SINTER_UNARY(log10, kLog10)
SINTER_UNARY(sigmoid, kSigmoid)
SINTER_UNARY(erf, kErf)
SINTER_UNARY(erfc, kErfc)
SINTER_UNARY(sin, kSin)
SINTER_UNARY(cos, kCos)
SINTER_UNARY(tan, kTan)
SINTER_UNARY(asin, kAsin)
SINTER_UNARY(acos, kAcos)
SINTER_UNARY(atan, kAtan)
SINTER_UNARY(sinh, kSinh)
SINTER_UNARY(cosh, kCosh)
SINTER_UNARY(tanh, kTanh)
SINTER_UNARY(asinh, kAsinh)
SINTER_UNARY(acosh, kAcosh)
SINTER_UNARY(atanh, kAtanh)

#undef SINTER_UNARY

Tensor floor(Tensor x, Location location) { return rounding(Op::kFloor, std::move(x), location); }
Tensor ceil(Tensor x, Location location) { return rounding(Op::kCeil, std::move(x), location); }
Tensor trunc(Tensor x, Location location) { return rounding(Op::kTrunc, std::move(x), location); }
Tensor round(Tensor x, Location location) { return rounding(Op::kRound, std::move(x), location); }

Tensor astype(Tensor x, DType dtype, Location location) {
  const Call call("astype", location, {&x});
  call.check_dtype(dtype);
  const Recorder r = call.primitive();
  return r.cast(std::move(x), dtype);
}

Tensor positive(Tensor x, Location location) {
  const Call call("positive", location, {&x});
  call.check_dtype(x.dtype(), DTypeSet::kNumeric);
  return x;
}

Tensor sign(Tensor x, Location location) {
  const Call call("sign", location, {&x});
  call.check_dtype(x.dtype(), DTypeSet::kNumeric);
  const Recorder r = call.composition();
  const Tensor value = std::move(x);
  // The magnitude serves for what is neither above zero nor below: it makes +0 of -0, and keeps NaN.
  Tensor result = r.select(r.apply(Op::kLess, literal(0), value), literal(1), r.apply(Op::kAbs, value));
  if (is_unsigned(value.dtype())) return result;
  return r.select(r.apply(Op::kLess, value, literal(0)), literal(-1), std::move(result));
}

Tensor square(Tensor x, Location location) {
  const Call call("square", location, {&x});
  call.check_dtype(x.dtype(), DTypeSet::kNumeric);
  const Tensor value = std::move(x);
  return call.primitive().apply(Op::kMultiply, value, value);
}

Tensor reciprocal(Tensor x, Location location) {
  const Recorder r = Call("reciprocal", location, {&x}).primitive();
  const DType dtype = floating_type(x.dtype());
  return r.apply(Op::kDivide, literal(1), r.cast(std::move(x), dtype));
}

Tensor logical_not(Tensor x, Location location) {
  const Recorder r = Call("logical_not", location, {&x}).primitive();
  return r.apply(Op::kNot, r.cast(std::move(x), boolean));
}

Tensor isnan(Tensor x, Location location) {
  const Recorder r = Call("isnan", location, {&x}).composition();
  const Tensor value = std::move(x);
  return r.apply(Op::kNotEqual, value, value);
}

Tensor isinf(Tensor x, Location location) { return against_infinity("isinf", Op::kEqual, std::move(x), location); }

Tensor isfinite(Tensor x, Location location) { return against_infinity("isfinite", Op::kLess, std::move(x), location); }

Tensor signbit(Tensor x, Location location) {
  const Recorder r = Call("signbit", location, {&x}).composition();
  const DType dtype = x.dtype();
  Tensor integer = is_floating(dtype) ? r.bitcast(std::move(x), bits_type(dtype)) : std::move(x);
  return r.apply(Op::kLess, std::move(integer), literal(0));
}

}  // namespace sinter
