// The activations and the softmaxes.
#include "sinter/nn.h"

#include <numbers>
#include <utility>

#include "tensor/ops/named_op.h"
#include "tensor/ops/promotion.h"
#include "tensor/region.h"

namespace sinter {
namespace {

// Since (1 + tanh(u)) / 2 is sigmoid(2u), the tanh form of GELU is x * sigmoid(x * (linear + cubic * x^2)).
constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = kGeluLinear * 0.044715;

// Records `formula(recorder, x)` with `x` in f32 or f64, and rounds the result once.
template <typename Formula>
Tensor in_working_type(const Call& call, Tensor x, Formula formula) {
  const Recorder r = call.composition();
  const DType dtype = floating_type(x.dtype());
  return r.cast(formula(r, r.cast(std::move(x), working_type(dtype))), dtype);
}

// The form of exp, sigmoid or erfc for a factor of a result that has the dtype of `x`. Its relative error passes to the
// result unmagnified, so an f16 or bf16 result can afford the rough form.
Op as_factor(Op op, const Tensor& x) {
  if (!is_half(x.dtype())) return op;
  if (op == Op::kErfc) return Op::kRoughErfc;
  return op == Op::kExp ? Op::kRoughExp : Op::kRoughSigmoid;
}

// 1 + erf(t) is written as erfc(-t), which keeps the digits of the negative tail.
Tensor exact_gelu(const Recorder& r, const Tensor& x, Op erfc) {
  Tensor tail = r.apply(erfc, r.apply(Op::kMultiply, x, literal(-std::numbers::sqrt2 / 2)));
  return r.apply(Op::kMultiply, r.apply(Op::kMultiply, x, literal(0.5)), std::move(tail));
}

Tensor tanh_gelu(const Recorder& r, const Tensor& x, Op sigmoid) {
  Tensor cubic = r.apply(Op::kMultiply, r.apply(Op::kMultiply, x, x), literal(kGeluCubic));
  Tensor gate = r.apply(Op::kMultiply, x, r.apply(Op::kAdd, std::move(cubic), literal(kGeluLinear)));
  return r.apply(Op::kMultiply, x, r.apply(sigmoid, std::move(gate)));
}

// Any other shift would give the same softmax, so this one needs no derivative.
Tensor below_maximum(const Recorder& r, const Tensor& x, const AxisList& axes) {
  return r.apply(Op::kSubtract, x, as_constant(r.reduce(Op::kMax, x, axes, true), r.origin()));
}

}  // namespace

Tensor relu(Tensor x, Location location) {
  const Call call("relu", location, {&x});
  call.check_dtype(x.dtype(), DTypeSet::kNumeric);
  const NamedComposition named("relu", location, {&x});
  return named.offer(call.composition().apply(Op::kMaximum, std::move(x), literal(0)));
}

Tensor elu(Tensor x, double alpha, Location location) {
  const Call call("elu", location, {&x});
  const NamedComposition named("elu", location, {&x});
  Tensor result = in_working_type(call, std::move(x), [&](const Recorder& r, const Tensor& wide) {
    // The tail must not overflow where it is not chosen, or its derivative would be zero times infinity.
    const Tensor is_positive = r.apply(Op::kLess, literal(0), wide);
    Tensor tail = r.apply(Op::kExpm1, r.select(is_positive, literal(0), wide));
    return r.select(is_positive, wide, r.apply(Op::kMultiply, std::move(tail), argument(alpha)));
  });
  return named.offer(std::move(result), [&] { return OpAttributes{{"alpha", alpha}}; });
}

Tensor silu(Tensor x, Location location) {
  const Call call("silu", location, {&x});
  const Op sigmoid = as_factor(Op::kSigmoid, x);
  const NamedComposition named("silu", location, {&x});
  Tensor result = in_working_type(call, std::move(x), [&](const Recorder& r, const Tensor& wide) {
    return r.apply(Op::kMultiply, wide, r.apply(sigmoid, wide));
  });
  return named.offer(std::move(result));
}

Tensor gelu(Tensor x, GeluForm form, Location location) {
  const Call call("gelu", location, {&x});
  const Op gate = as_factor(form == GeluForm::kTanh ? Op::kSigmoid : Op::kErfc, x);
  const NamedComposition named("gelu", location, {&x});
  Tensor result = in_working_type(call, std::move(x), [&](const Recorder& r, const Tensor& wide) {
    return form == GeluForm::kTanh ? tanh_gelu(r, wide, gate) : exact_gelu(r, wide, gate);
  });
  return named.offer(std::move(result), [&] { return OpAttributes{{"tanh", form == GeluForm::kTanh}}; });
}

Tensor softmax(Tensor x, Axis axis, Location location) {
  const Call call("softmax", location, {&x});
  const AxisList axes = {call.axis(axis, x.ndim())};
  const Op exp = as_factor(Op::kExp, x);
  const NamedComposition named("softmax", location, {&x});
  Tensor result = in_working_type(call, std::move(x), [&](const Recorder& r, const Tensor& wide) {
    const Tensor weights = r.apply(exp, below_maximum(r, wide, axes));
    return r.apply(Op::kMultiply, weights, r.apply(Op::kDivide, literal(1), r.reduce(Op::kSum, weights, axes, true)));
  });
  return named.offer(std::move(result), [&] { return OpAttributes{{"axis", axes[0]}}; });
}

Tensor log_softmax(Tensor x, Axis axis, Location location) {
  const Call call("log_softmax", location, {&x});
  const AxisList axes = {call.axis(axis, x.ndim())};
  const NamedComposition named("log_softmax", location, {&x});
  Tensor result = in_working_type(call, std::move(x), [&](const Recorder& r, const Tensor& wide) {
    const Tensor shifted = below_maximum(r, wide, axes);
    Tensor total = r.reduce(Op::kSum, r.apply(Op::kExp, shifted), axes, true);
    return r.apply(Op::kSubtract, shifted, r.apply(Op::kLog, std::move(total)));
  });
  return named.offer(std::move(result), [&] { return OpAttributes{{"axis", axes[0]}}; });
}

}  // namespace sinter
