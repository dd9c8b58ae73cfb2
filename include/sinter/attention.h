// Attention, with PyTorch's names and conventions.
#pragma once

#include <optional>

#include "sinter/random.h"
#include "sinter/tensor.h"

namespace sinter {

/// The options of `scaled_dot_product_attention`.
struct AttentionOptions {
  /// Broadcasts to the scores, (..., queries, keys). A boolean mask is true where a query sees a key; a floating one is
  /// added to the scaled scores.
  std::optional<Tensor> attn_mask = std::nullopt;
  /// The probability with which `dropout` drops each weight.
  double dropout_p = 0;
  /// Whether query `i` sees only the keys up to `i`, both counted from the first. It can go with a mask.
  bool is_causal = false;
  /// What the scores are multiplied by. The default is one over the square root of the head size.
  std::optional<double> scale = std::nullopt;
  /// Whether the keys and the values may have fewer heads, on their third axis from the end, than the queries. Each
  /// then serves a group of consecutive query heads.
  bool enable_gqa = false;
  /// The key for `dropout`, in place of the global stream.
  std::optional<random::Key> dropout_key = std::nullopt;
};

/// `softmax(query @ key.T * scale + mask) @ value`, for a query of shape (..., queries, head), a key of
/// (..., keys, head) and a value of (..., keys, size). The leading axes broadcast, and the result is
/// (..., queries, size). A query that sees no key gives zeros. Of f16 and bf16, the scores and the softmax are in f32,
/// and the weights are rounded.
SINTER_API Tensor scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, AttentionOptions options = {},
                                               Location location = Location::current());

}  // namespace sinter
