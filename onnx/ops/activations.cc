// Activations, softmaxes and dropout.
#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

// Before this opset a softmax ran over all the axes from its own on.
constexpr std::int64_t kOneAxisSoftmax = 13;

Tensor rectified(const Call& call) { return relu(call[0]); }
Tensor logistic(const Call& call) { return sigmoid(call[0]); }
Tensor exponential_unit(const Call& call) { return elu(call[0], call.real("alpha", 1)); }
Tensor leaky(const Call& call) { return where(call[0] < 0, call[0] * call.real("alpha", 0.01), call[0]); }
Tensor parametric(const Call& call) { return where(call[0] < 0, call[0] * call[1], call[0]); }
Tensor thresholded(const Call& call) { return where(call[0] > call.real("alpha", 1), call[0], 0); }
Tensor softplus(const Call& call) { return logaddexp(call[0], 0); }
Tensor softsign(const Call& call) { return call[0] / (abs(call[0]) + 1); }
Tensor mish(const Call& call) { return call[0] * tanh(softplus(call)); }
Tensor hard_swish(const Call& call) { return call[0] * clip((call[0] / 6) + 0.5, 0, 1); }

Tensor hard_sigmoid(const Call& call) {
  return clip((call[0] * call.real("alpha", 0.2)) + call.real("beta", 0.5), 0, 1);
}

Tensor swish(const Call& call) {
  const double alpha = call.real("alpha", 1);
  return alpha == 1 ? silu(call[0]) : call[0] * sigmoid(call[0] * alpha);
}

Tensor selu(const Call& call) {
  return elu(call[0], call.real("alpha", 1.6732632423543772)) * call.real("gamma", 1.0507009873554805);
}

Tensor celu(const Call& call) {
  const double alpha = call.real("alpha", 1);
  return relu(call[0]) + minimum(expm1(call[0] / alpha) * alpha, 0);
}

Tensor gaussian_unit(const Call& call) {
  return gelu(call[0], call.choice("approximate", {"none", "tanh"}) == "tanh" ? GeluForm::kTanh : GeluForm::kExact);
}

Tensor swiglu(const Call& call) { return swish(call) * call[1]; }
Tensor geglu(const Call& call) { return gaussian_unit(call) * call[1]; }

Tensor shrink(const Call& call) {
  const Tensor x = call[0];
  const double bias = call.real("bias", 0);
  const double limit = call.real("lambd", 0.5);
  return astype(where(x < -limit, x + bias, where(x > limit, x - bias, 0)), x.dtype());
}

Tensor hardmax(Tensor x, Axis axis, Location location) {
  const auto number = static_cast<int>(axis.value());
  const Tensor places = along(arange(x.shape()[number], x.device()), number, x.ndim());
  return astype(equal(places, argmax(x, axis, true)), x.dtype(), location);
}

template <Tensor (*Function)(Tensor, Axis, Location)>
Tensor along_rows(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(x.ndim(), call.opset() >= kOneAxisSoftmax ? -1 : 1);
  if (call.opset() >= kOneAxisSoftmax || axis == x.ndim() - 1) return Function(x, axis, Location::current());
  const Tensor rows = reshape(x, {extent_of(x.shape(), 0, axis), extent_of(x.shape(), axis, x.ndim())});
  return reshape(Function(rows, 1, Location::current()), x.shape());
}

Tensors drop_nothing(const Call& call) {
  const bool is_training = call.has(2) && call.number_in(2) != 0;
  if (is_training && (!call.has(1) || call.number_in(1) != 0)) Call::refuse("training mode");
  if (!call.wants(1)) return {call[0]};
  return {call[0], ones_like(call[0], boolean)};
}

}  // namespace

OpTable activation_ops() {
  return {{"Celu", one<celu>},
          {"Dropout", drop_nothing},
          {"Elu", one<exponential_unit>},
          {"GeGLU", one<geglu>},
          {"Gelu", one<gaussian_unit>},
          {"HardSigmoid", one<hard_sigmoid>},
          {"HardSwish", one<hard_swish>},
          {"Hardmax", one<along_rows<hardmax>>},
          {"LeakyRelu", one<leaky>},
          {"LogSoftmax", one<along_rows<log_softmax>>},
          {"Mish", one<mish>},
          {"PRelu", one<parametric>},
          {"Relu", one<rectified>},
          {"Selu", one<selu>},
          {"Shrink", one<shrink>, 9},
          {"Sigmoid", one<logistic>},
          {"Softmax", one<along_rows<softmax>>},
          {"Softplus", one<softplus>},
          {"Softsign", one<softsign>},
          {"SwiGLU", one<swiglu>},
          {"Swish", one<swish>},
          {"ThresholdedRelu", one<thresholded>}};
}

}  // namespace sinter::onnx
