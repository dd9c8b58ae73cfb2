// A Llama network, whose matrices may each be plain or quantized.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "sinter/sinter.h"

namespace generate {

struct LlamaConfig {
  std::int64_t vocabulary = 0;
  std::int64_t width = 0;
  std::int64_t mlp_width = 0;
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 0;
  /// The most tokens that it was trained on at once.
  std::int64_t context = 0;
  double epsilon = 1e-5;
  double rope_base = 10000;
  /// What the frequency of each pair of a head is divided by. Empty for ones.
  std::vector<float> rope_divisors;
  sinter::RopePairs pairs = sinter::RopePairs::kHalves;
  /// Whether the embeddings are the last matrix too.
  bool is_tied = false;
  /// Whether a single row is rounded to Q8_0 before its product with a quantized matrix, as llama.cpp does.
  bool int8_activations = false;
};

/// The weights' names in a GGUF file, and their shapes.
std::vector<std::pair<std::string, sinter::Shape>> weights_of(const LlamaConfig& config);

using Weight = std::variant<sinter::Tensor, sinter::QuantizedTensor>;
/// Gives one of those, and throws unless it has that shape.
using WeightSource = std::function<Weight(const std::string& name, const sinter::Shape& shape)>;

/// For each layer, the keys and then the values of the tokens so far, in (2 * kv_heads, capacity, head_size). One
/// kernel adds a token to both.
using KvCache = std::vector<sinter::Tensor>;

class Llama {
 public:
  /// `dtype` is that of the activations. Plain weights are converted to it if it is f16 or bf16.
  Llama(LlamaConfig config, const WeightSource& source, sinter::DType dtype = sinter::f32);

  [[nodiscard]] const LlamaConfig& config() const { return config_; }
  [[nodiscard]] KvCache empty_cache(std::int64_t capacity) const;

  /// The last layer's rows for `tokens`, the first of which is at the position `start`. They are added to the cache.
  [[nodiscard]] sinter::Tensor forward(KvCache& cache, const sinter::Tensor& tokens, const sinter::Tensor& start) const;
  /// The f32 logits of the token that follows each of those rows.
  [[nodiscard]] sinter::Tensor logits(sinter::Tensor rows) const;

 private:
  /// In the order of `weights_of`.
  struct Layer {
    sinter::Tensor attention_norm;
    Weight query, key, value, output;
    sinter::Tensor mlp_norm;
    Weight gate, up, down;
  };

  [[nodiscard]] sinter::Tensor project(sinter::Tensor x, const Weight& weight) const;

  LlamaConfig config_;
  sinter::DType dtype_;
  sinter::Tensor frequencies_;
  Weight embeddings_;
  std::vector<Layer> layers_;
  sinter::Tensor norm_;
  Weight output_;
};

}  // namespace generate
