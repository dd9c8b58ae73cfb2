// BERT's encoder, written in Sinter's ops.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sinter/tensor.h"

namespace embed {

/// The sizes in a model's config.json. The defaults are all-MiniLM-L6-v2's.
struct BertConfig {
  std::int64_t vocab_size = 30522;
  std::int64_t type_vocab_size = 2;
  std::int64_t max_positions = 512;
  std::int64_t hidden_size = 384;
  std::int64_t intermediate_size = 1536;
  std::int64_t heads = 12;
  std::int64_t layers = 6;
  double layer_norm_epsilon = 1e-12;
};

/// Gives the weight that has this name in a Hugging Face checkpoint, in this shape.
using WeightSource = std::function<sinter::Tensor(const std::string& name, const sinter::Shape& shape)>;

/// A BERT model, which runs on the device and in the dtype of its weights.
class Bert {
 public:
  Bert(const BertConfig& config, const WeightSource& weight);

  /// The last hidden state, of shape (batch, length, hidden). `ids` and the boolean `mask`, which is false at padding,
  /// are (batch, length). This only records ops.
  [[nodiscard]] sinter::Tensor operator()(const sinter::Tensor& ids, const sinter::Tensor& mask) const;

 private:
  struct Affine {
    sinter::Tensor weight, bias;
  };
  struct Layer {
    Affine query, key, value, attention_output, attention_norm, intermediate, output, output_norm;
  };

  [[nodiscard]] sinter::Tensor attend(const Layer& layer, const sinter::Tensor& x, const sinter::Tensor& mask) const;

  BertConfig config_;
  sinter::Tensor words_, positions_, token_types_;
  Affine embedding_norm_;
  std::vector<Layer> layers_;
};

/// The mean of each sentence's unmasked states, scaled to length 1: (batch, hidden), in f32.
sinter::Tensor pool(const sinter::Tensor& states, const sinter::Tensor& mask);

}  // namespace embed
