#include "examples/generate/llama.h"

#include <cmath>
#include <utility>

namespace generate {
namespace {

namespace st = sinter;
using st::Tensor;

Tensor look_up(const Tensor& tokens, const Weight& table) {
  return std::visit([&](const auto& matrix) { return st::embedding(tokens, matrix); }, table);
}

Tensor stored(Tensor x) {
  st::eval(x);
  return x;
}

// Rounded at the same steps as in `transformers`.
Tensor rope_frequencies(const LlamaConfig& config) {
  std::vector<float> frequencies(config.head_size / 2);
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(config.head_size);
    frequencies[pair] = 1 / std::pow(static_cast<float>(config.rope_base), exponent);
    if (!config.rope_divisors.empty()) frequencies[pair] /= config.rope_divisors.at(pair);
  }
  return st::tensor(frequencies);
}

}  // namespace

std::vector<std::pair<std::string, st::Shape>> weights_of(const LlamaConfig& config) {
  const std::int64_t width = config.width;
  const std::int64_t queries = config.heads * config.head_size;
  const std::int64_t keys = config.kv_heads * config.head_size;
  const std::pair<const char*, st::Shape> of_layer[] = {{"attn_norm", {width}},
                                                        {"attn_q", {queries, width}},
                                                        {"attn_k", {keys, width}},
                                                        {"attn_v", {keys, width}},
                                                        {"attn_output", {width, queries}},
                                                        {"ffn_norm", {width}},
                                                        {"ffn_gate", {config.mlp_width, width}},
                                                        {"ffn_up", {config.mlp_width, width}},
                                                        {"ffn_down", {width, config.mlp_width}}};
  std::vector<std::pair<std::string, st::Shape>> all = {{"token_embd.weight", {config.vocabulary, width}},
                                                        {"output_norm.weight", {width}}};
  if (!config.is_tied) all.push_back({"output.weight", {config.vocabulary, width}});
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    for (const auto& [name, shape] : of_layer)
      all.emplace_back("blk." + std::to_string(layer) + "." + name + ".weight", shape);
  }
  return all;
}

Llama::Llama(LlamaConfig config, const WeightSource& source, st::DType dtype)
    : config_(std::move(config)), dtype_(dtype) {
  const auto wanted = weights_of(config_);
  auto next = wanted.begin();
  const auto read = [&] {
    const auto& [name, shape] = *next++;
    return source(name, shape);
  };
  const auto matrix = [&] {
    Weight weight = read();
    auto* plain = std::get_if<Tensor>(&weight);
    // Narrower weights than the activations stay so, and kernels widen them as they read them.
    if (plain != nullptr && (dtype != st::f32 || !st::is_half(plain->dtype()))) {
      *plain = stored(st::astype(std::move(*plain), dtype));
    }
    return weight;
  };
  const auto scales = [&] {
    const Weight weight = read();
    const auto* plain = std::get_if<Tensor>(&weight);
    return stored(plain != nullptr ? st::astype(*plain, dtype) : st::dequantize(std::get<1>(weight), dtype));
  };

  embeddings_ = matrix();
  norm_ = scales();
  output_ = config_.is_tied ? embeddings_ : matrix();
  while (next != wanted.end()) {
    layers_.push_back({scales(), matrix(), matrix(), matrix(), matrix(), scales(), matrix(), matrix(), matrix()});
  }
  frequencies_ = rope_frequencies(config_);
}

Tensor Llama::project(Tensor x, const Weight& weight) const {
  if (config_.int8_activations && x.shape().front() == 1 && std::holds_alternative<st::QuantizedTensor>(weight)) {
    x = st::dequantize(st::quantize(std::move(x), st::QuantFormat::kQ8_0));
  }
  return st::astype(std::visit([&](const auto& matrix) { return st::linear(std::move(x), matrix); }, weight), dtype_);
}

KvCache Llama::empty_cache(std::int64_t capacity) const {
  KvCache cache;
  for (std::int64_t layer = 0; layer < config_.layers; ++layer) {
    cache.push_back(stored(st::zeros({2 * config_.kv_heads, capacity, config_.head_size}, dtype_)));
  }
  return cache;
}

Tensor Llama::forward(KvCache& cache, const Tensor& tokens, const Tensor& start) const {
  const std::int64_t count = tokens.size();
  const Tensor positions = st::expand_dims(start + st::arange(count), 1);
  const Tensor angles = st::astype(positions, st::f32) * frequencies_;
  const Tensor cos = st::cos(angles);
  const Tensor sin = st::sin(angles);
  // Every step attends to the whole cache, so that all have the same shapes and one plan serves them.
  const Tensor is_seen = st::arange(cache.front().shape()[1]) <= positions;

  const auto heads = [&](const Tensor& x, const Weight& weight) {
    return st::permute_dims(st::reshape(project(x, weight), {count, -1, config_.head_size}), {1, 0, 2});
  };
  const auto turned = [&](Tensor x) { return st::astype(st::rope(std::move(x), cos, sin, config_.pairs), dtype_); };

  Tensor x = st::astype(look_up(tokens, embeddings_), dtype_);
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    Tensor normed = st::rms_norm(x, layer.attention_norm, config_.epsilon);
    cache[i] = st::slice_update(std::move(cache[i]), 1, start,
                                st::concat({turned(heads(normed, layer.key)), heads(normed, layer.value)}));
    const Tensor keys = st::slice(cache[i], 0, 0, config_.kv_heads);
    const Tensor values = st::slice(cache[i], 0, config_.kv_heads, {});
    const Tensor mixed = st::scaled_dot_product_attention(turned(heads(normed, layer.query)), keys, values,
                                                          {.attn_mask = is_seen, .enable_gqa = true});
    x = x + project(st::reshape(st::permute_dims(mixed, {1, 0, 2}), {count, -1}), layer.output);

    normed = st::rms_norm(x, layer.mlp_norm, config_.epsilon);
    x = x + project(st::silu(project(normed, layer.gate)) * project(normed, layer.up), layer.down);
  }
  return x;
}

Tensor Llama::logits(Tensor rows) const {
  return st::astype(project(st::rms_norm(std::move(rows), norm_, config_.epsilon), output_), st::f32);
}

}  // namespace generate
