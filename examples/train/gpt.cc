#include "examples/train/gpt.h"

#include <cmath>

#include "sinter/sinter.h"

namespace train {
namespace {

namespace st = sinter;
using st::Tensor;

// GPT-2's.
constexpr double kDeviation = 0.02;
constexpr std::int64_t kMlpFactor = 4;

Tensor linear(const Tensor& x, const Affine& layer) { return st::linear(x, layer.weight, layer.bias); }
Tensor normalize(const Tensor& x, const Affine& layer) { return st::layer_norm(x, layer.weight, layer.bias); }

Tensor attend(const Block& block, const Tensor& x, std::int64_t heads) {
  const st::Shape& shape = x.shape();
  std::vector<Tensor> parts = st::split(linear(x, block.query_key_value), shape[2], 2);
  for (Tensor& part : parts) part = st::permute_dims(st::reshape(part, {shape[0], shape[1], heads, -1}), {0, 2, 1, 3});
  const Tensor mixed = st::scaled_dot_product_attention(parts[0], parts[1], parts[2], {.is_causal = true});
  return linear(st::reshape(st::permute_dims(mixed, {0, 2, 1, 3}), shape), block.projection);
}

}  // namespace

std::vector<Parameter> parameters_of(const GptConfig& config) {
  const std::int64_t width = config.width;
  std::vector<Parameter> all = {{"tokens", {config.vocabulary, width}, 0, kDeviation},
                                {"positions", {config.context, width}, 0, kDeviation}};
  const auto add_norm = [&](const std::string& name) {
    all.insert(all.end(), {{name + ".weight", {width}, 1}, {name + ".bias", {width}}});
  };
  const auto add_linear = [&](const std::string& name, std::int64_t out, std::int64_t in, double deviation) {
    all.insert(all.end(), {{name + ".weight", {out, in}, 0, deviation}, {name + ".bias", {out}}});
  };
  // What is added to the residual stream starts smaller, so that the sum does not grow with the depth.
  const double residual = kDeviation / std::sqrt(2.0 * static_cast<double>(config.layers));
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string block = "blocks." + std::to_string(layer) + ".";
    add_norm(block + "attention_norm");
    add_linear(block + "query_key_value", 3 * width, width, kDeviation);
    add_linear(block + "projection", width, width, residual);
    add_norm(block + "mlp_norm");
    add_linear(block + "up", kMlpFactor * width, width, kDeviation);
    add_linear(block + "down", width, kMlpFactor * width, residual);
  }
  add_norm("norm");
  return all;
}

Gpt make_gpt(const GptConfig& config, const std::function<Tensor(const Parameter&)>& source) {
  Gpt model{.blocks = std::vector<Block>(config.layers), .heads = config.heads};
  const std::vector<Parameter> parameters = parameters_of(config);
  auto next = parameters.begin();
  st::for_each_tensor(model, [&](Tensor& tensor) { tensor = source(*next++); });
  return model;
}

Tensor logits(const Gpt& model, const Tensor& ids) {
  Tensor x = st::embedding(ids, model.tokens) + st::slice(model.positions, 0, 0, ids.shape()[1]);
  for (const Block& block : model.blocks) {
    x = x + attend(block, normalize(x, block.attention_norm), model.heads);
    x = x + linear(st::gelu(linear(normalize(x, block.mlp_norm), block.up), st::GeluForm::kTanh), block.down);
  }
  return st::linear(normalize(x, model.norm), model.tokens);
}

Tensor loss(const Gpt& model, const Tensor& ids) {
  const Tensor targets = st::reshape(st::slice(ids, 1, 1, {}), {-1});
  const Tensor rows = st::reshape(logits(model, st::slice(ids, 1, 0, -1)), {targets.size(), -1});
  return st::cross_entropy(st::astype(rows, st::f32), targets);
}

}  // namespace train
