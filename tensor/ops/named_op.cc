#include "tensor/ops/named_op.h"

#include <algorithm>
#include <array>
#include <utility>

#include "fusers/registry.h"

namespace sinter {

bool is_named_composition(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "relu",     "elu",    "silu",   "gelu",   "softmax",          "log_softmax",      "layer_norm",
      "rms_norm", "linear", "conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d", "scaled_dot_product_attention"};
  return std::ranges::count(kNames, name) > 0;
}

bool has_kernel(std::string_view op, std::span<const Tensor> inputs) {
  std::vector<DType> dtypes;
  for (const Tensor& input : inputs) dtypes.push_back(input.dtype());
  return !find_kernels(op, std::nullopt, dtypes).empty();
}

std::vector<Tensor> record_call(const NamedCall& call, std::span<const Tensor> inputs, std::vector<Tensor> decomposed,
                                const Origin& origin) {
  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    const auto& [dtype, shape] = call.outputs[i];
    std::vector<Tensor> operands(inputs.begin(), inputs.end());
    if (decomposed.empty()) {
      outputs.push_back(record(Op::kCall, dtype, shape, operands, call_attributes(call, i), origin));
      continue;
    }
    // The call must not be evaluated by itself for the budget's sake: its device may have no kernel for it.
    std::array ways = {std::move(decomposed[i]),
                       record_unbudgeted(Op::kCall, dtype, shape, operands, call_attributes(call, i), origin)};
    outputs.push_back(record(Op::kEither, dtype, shape, ways, {}, origin));
  }
  return outputs;
}

NamedComposition::NamedComposition(std::string_view name, Location location,
                                   std::initializer_list<const Tensor*> inputs)
    : origin_{location, name} {
  if (!ProviderRegistry::global().kernels().has_named_ops()) return;
  for (const Tensor* input : inputs) {
    if (input != nullptr) inputs_.push_back(*input);
  }
  if (std::ranges::count(inputs_, 0, &Tensor::size) > 0 || !has_kernel(name, inputs_)) inputs_.clear();
}

Tensor NamedComposition::record(Tensor decomposed, OpAttributes attributes) const {
  if (decomposed.size() == 0) return decomposed;
  const NamedCall call{std::string(origin_.tag), std::move(attributes), {}, {{decomposed.dtype(), decomposed.shape()}}};
  std::vector<Tensor> ways;
  ways.push_back(std::move(decomposed));
  return std::move(record_call(call, inputs_, std::move(ways), origin_).front());
}

}  // namespace sinter
