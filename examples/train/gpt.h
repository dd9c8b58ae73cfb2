// A decoder-only transformer in the form of GPT-2, as a tree that can be differentiated.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "sinter/tensor.h"
#include "sinter/tree.h"

namespace train {

/// The defaults are those of GPT-2 small.
struct GptConfig {
  std::int64_t vocabulary = 50257;
  std::int64_t context = 1024;
  std::int64_t width = 768;
  std::int64_t heads = 12;
  std::int64_t layers = 12;
};

/// A parameter, and the normal distribution that it starts from.
struct Parameter {
  std::string name;
  sinter::Shape shape;
  double mean = 0;
  double deviation = 0;
};

/// A linear layer or a layer norm.
struct Affine {
  sinter::Tensor weight;
  sinter::Tensor bias;
};

struct Block {
  Affine attention_norm;
  Affine query_key_value;
  Affine projection;
  Affine mlp_norm;
  Affine up;
  Affine down;
};

struct Gpt {
  /// It also turns the last states into logits.
  sinter::Tensor tokens;
  sinter::Tensor positions;
  std::vector<Block> blocks;
  Affine norm;
  std::int64_t heads = 1;
};

/// In the order of `for_each_tensor`.
std::vector<Parameter> parameters_of(const GptConfig& config);
/// Asks `source` for each of those, in that order.
Gpt make_gpt(const GptConfig& config, const std::function<sinter::Tensor(const Parameter&)>& source);

/// For token ids of shape (batch, length), the logits of each next token: (batch, length, vocabulary).
sinter::Tensor logits(const Gpt& model, const sinter::Tensor& ids);
/// The mean cross entropy, in f32, of each token but the first of its row.
sinter::Tensor loss(const Gpt& model, const sinter::Tensor& ids);

}  // namespace train

template <>
struct sinter::TreeTraits<train::Affine> {
  static auto members(auto& self) { return std::tie(self.weight, self.bias); }
};

template <>
struct sinter::TreeTraits<train::Block> {
  static auto members(auto& self) {
    return std::tie(self.attention_norm, self.query_key_value, self.projection, self.mlp_norm, self.up, self.down);
  }
};

template <>
struct sinter::TreeTraits<train::Gpt> {
  static auto members(auto& self) { return std::tie(self.tokens, self.positions, self.blocks, self.norm, self.heads); }
};
