#include "bench/gpt2.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "examples/train/gpt.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;
using st::Tensor;
using train::Gpt;
using train::GptConfig;

constexpr std::int64_t kBatch = 8;
constexpr double kRate = 3e-4;
constexpr st::AdamWOptions kAdamW;

// The inputs are the token ids, and then the parameters.
Gpt model_from(const GptConfig& config, const Tensors& inputs, st::DType dtype) {
  auto next = inputs.begin();
  return train::make_gpt(config, [&](const train::Parameter& /*parameter*/) { return st::astype(*++next, dtype); });
}

// As in PyTorch, AdamW's state has the parameters' dtype. The learning rate is 0 in the first step, so the second,
// which is checked, starts from the inputs too. The outputs are the loss and the positions' mean gradient.
Record start(const GptConfig& config, const Tensors& inputs, std::ostream* explanation) {
  const auto step = [](Gpt model, st::AdamWState state, const Tensor& ids) {
    auto [loss, gradients] = st::value_and_grad(train::loss)(model, ids);
    st::adamw_step(model, std::move(gradients), state, st::astype(state.steps > 0, st::f32) * kRate, kAdamW);
    return std::tuple(std::move(model), std::move(state), st::astype(loss, st::bf16));
  };
  Gpt model = model_from(config, inputs, st::bf16);
  st::AdamWState state = st::adamw_state(model);
  for (Tensors* list : {&state.means, &state.mean_squares}) {
    for (Tensor& tensor : *list) tensor = st::astype(tensor, st::bf16);
  }
  if (explanation != nullptr) {
    Tensors all;
    st::for_each_tensor(state, [](const Tensor& tensor) { st::eval(tensor); });
    st::for_each_tensor(step(model, state, inputs[0]), [&](const Tensor& tensor) { all.push_back(tensor); });
    *explanation << st::explain(all);
  }
  return [compiled = st::compile(step), model, state](const Tensors& given) mutable {
    auto [next_model, next_state, loss] = compiled(std::move(model), std::move(state), given[0]);
    model = std::move(next_model);
    state = std::move(next_state);
    return Tensors{loss, state.means[1]};
  };
}

// A backward pass of this size would take the host hours, so the reference is the device's: in f32, op by op. The
// positions' gradient has come through every layer.
void verify(const GptConfig& config, Check& check) {
  const st::FusionScope op_by_op(false);
  const auto [loss, gradients] =
      st::value_and_grad(train::loss)(model_from(config, check.tensors(), st::f32), check.tensors()[0]);
  st::eval({loss, gradients.positions});
  check.allow_bf16_roundings(1);
  check.expect_row(0, 0, {loss.item<double>()});
  // Each layer stores some twenty values on the way there and back. Their roundings add as the root of their count, and
  // the worst of many thousand elements has about twice that.
  check.allow_bf16_roundings(static_cast<int>(2 * std::sqrt(20 * config.layers)));
  const HostTensor positions(gradients.positions);
  for (const std::int64_t row : sample(positions.rows())) {
    check.expect_row(1, row, positions.row(row) * (1 - (kAdamW.beta1 * kAdamW.beta1)));
  }
}

}  // namespace

Workload gpt2_train_workload(double scale) {
  const auto shrunk = [&](std::int64_t extent, double root) {
    return scaled(extent, std::pow(std::min(scale, 1.0), 1 / root));
  };
  GptConfig config;
  config.vocabulary = shrunk(config.vocabulary, 2);
  config.context = shrunk(config.context, 2);
  config.layers = shrunk(config.layers, 4);
  const std::int64_t batch = scale < 1 ? shrunk(kBatch, 4) : scaled(kBatch, scale);

  Workload workload{.name = "gpt2_train",
                    .inputs = {{{batch, config.context + 1}, st::i32, static_cast<double>(config.vocabulary)}}};
  std::int64_t products = config.layers * config.context * config.width;  // For each token, in the forward pass.
  for (const auto& [name, shape, mean, deviation] : train::parameters_of(config)) {
    workload.inputs.push_back({shape, st::bf16, deviation, mean});
    if (shape.size() == 2 && name != "positions") products += st::element_count(shape);
  }
  workload.flops = 6 * batch * config.context * products;
  workload.verify = std::bind_front(verify, config);
  workload.start = std::bind_front(start, config);
  return workload;
}

}  // namespace bench
