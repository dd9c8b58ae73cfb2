#include "examples/embed/bert.h"

#include <cmath>
#include <limits>

#include "sinter/sinter.h"

namespace embed {

namespace st = sinter;
using st::Tensor;

Bert::Bert(const BertConfig& config, const WeightSource& weight) : config_(config) {
  const auto affine = [&](const std::string& name, const st::Shape& shape) {
    return Affine{weight(name + ".weight", shape), weight(name + ".bias", {shape[0]})};
  };
  const std::int64_t hidden = config.hidden_size;
  words_ = weight("embeddings.word_embeddings.weight", {config.vocab_size, hidden});
  positions_ = weight("embeddings.position_embeddings.weight", {config.max_positions, hidden});
  token_types_ = weight("embeddings.token_type_embeddings.weight", {config.type_vocab_size, hidden});
  embedding_norm_ = affine("embeddings.LayerNorm", {hidden});
  for (std::int64_t i = 0; i < config.layers; ++i) {
    const std::string layer = "encoder.layer." + std::to_string(i);
    layers_.push_back({.query = affine(layer + ".attention.self.query", {hidden, hidden}),
                       .key = affine(layer + ".attention.self.key", {hidden, hidden}),
                       .value = affine(layer + ".attention.self.value", {hidden, hidden}),
                       .attention_output = affine(layer + ".attention.output.dense", {hidden, hidden}),
                       .attention_norm = affine(layer + ".attention.output.LayerNorm", {hidden}),
                       .intermediate = affine(layer + ".intermediate.dense", {config.intermediate_size, hidden}),
                       .output = affine(layer + ".output.dense", {hidden, config.intermediate_size}),
                       .output_norm = affine(layer + ".output.LayerNorm", {hidden})});
  }
}

Tensor Bert::operator()(const Tensor& ids, const Tensor& mask) const {
  const double epsilon = config_.layer_norm_epsilon;
  Tensor x = st::take(words_, ids, 0) + st::slice(token_types_, 0, 0, 1) + st::slice(positions_, 0, 0, ids.shape()[1]);
  x = st::layer_norm(x, embedding_norm_.weight, embedding_norm_.bias, epsilon);
  for (const Layer& layer : layers_) {
    x += st::linear(attend(layer, x, mask), layer.attention_output.weight, layer.attention_output.bias);
    x = st::layer_norm(x, layer.attention_norm.weight, layer.attention_norm.bias, epsilon);
    const Tensor wide = st::gelu(st::linear(x, layer.intermediate.weight, layer.intermediate.bias));
    x += st::linear(wide, layer.output.weight, layer.output.bias);
    x = st::layer_norm(x, layer.output_norm.weight, layer.output_norm.bias, epsilon);
  }
  return x;
}

Tensor Bert::attend(const Layer& layer, const Tensor& x, const Tensor& mask) const {
  const std::int64_t batch = x.shape()[0];
  const std::int64_t length = x.shape()[1];
  const std::int64_t head_size = config_.hidden_size / config_.heads;
  const auto heads = [&](const Affine& projection) {
    const Tensor projected = st::linear(x, projection.weight, projection.bias);
    return st::permute_dims(st::reshape(projected, {batch, length, config_.heads, head_size}), {0, 2, 1, 3});
  };
  const Tensor query = heads(layer.query);
  const Tensor key = heads(layer.key);
  const Tensor value = heads(layer.value);
  const Tensor scores = st::matmul(query, st::matrix_transpose(key)) * (1 / std::sqrt(head_size));
  const Tensor visible = st::reshape(mask, {batch, 1, 1, length});
  const Tensor weights = st::softmax(st::where(visible, scores, -std::numeric_limits<double>::infinity()), -1);
  return st::reshape(st::permute_dims(st::matmul(weights, value), {0, 2, 1, 3}), x.shape());
}

Tensor pool(const Tensor& states, const Tensor& mask) {
  constexpr double kLeastNorm = 1e-12;  // As in torch.nn.functional.normalize.
  const Tensor total = st::sum(st::where(st::expand_dims(mask, -1), st::astype(states, st::f32), 0), 1);
  const Tensor mean = total / st::sum(st::astype(mask, st::f32), 1, true);
  return mean / st::maximum(st::sqrt(st::sum(st::square(mean), -1, true)), kLeastNorm);
}

}  // namespace embed
