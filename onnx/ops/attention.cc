// The ops `Attention` and `RotaryEmbedding`.
#include <cmath>
#include <limits>

#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();
// Releases of ONNX disagree on parts of the earlier opsets' `Attention`.
constexpr std::int64_t kSettledOpset = 25;

enum Input : std::uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

// As (batch, heads, tokens, size), if it is (batch, tokens, heads * size).
Tensor by_heads(const Call& call, const Tensor& x, std::string_view count) {
  if (x.ndim() == 4) return x;
  const std::int64_t heads = call.integer(count);
  Call::require(heads > 0, "its number of heads must be above 0");
  return permute_dims(reshape(x, {x.shape()[0], x.shape()[1], heads, x.shape()[2] / heads}), {0, 2, 1, 3});
}

Tensor merge_heads(const Tensor& x) {
  return reshape(permute_dims(x, {0, 2, 1, 3}), {x.shape()[0], x.shape()[2], x.shape()[1] * x.shape()[3]});
}

class Attention {
 public:
  explicit Attention(const Call& call)
      : call_(call),
        queries_(by_heads(call, call.ranked(kQuery, 3, 4), "q_num_heads")),
        keys_(with_past(kKey, kPastKey)),
        values_(with_past(kValue, kPastValue)),
        scale_(call.real("scale", 1 / std::sqrt(static_cast<double>(queries_.shape()[3])))),
        cap_(call.real("softcap", 0)) {
    if (call.has(kMask)) {
      const Tensor mask = call.ranked(kMask, 1, 4);
      const std::int64_t missing = std::max<std::int64_t>(0, keys_.shape()[2] - mask.shape().back());
      (mask.dtype() == boolean ? visible_ : bias_) = pad(mask, -1, 0, missing, mask.dtype() == boolean ? 0 : kHidden);
    }
    restrict_by_positions();
  }

  [[nodiscard]] Tensors record() const {
    const std::int64_t stage = call_.wants(3) ? call_.integer("qk_matmul_output_mode", 0) : 0;
    Call::require(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be from 0 to 3");
    refuse_unsettled(stage);
    Tensor y;
    Tensors stages;
    if (cap_ <= 0 && !call_.wants(3) && !(bias_ && visible_)) {
      y = scaled_dot_product_attention(queries_, keys_, values_,
                                       {.attn_mask = bias_ ? bias_ : visible_, .scale = scale_, .enable_gqa = true});
    } else {
      stages = stages_of_weights();
      y = matmul(astype(stages.back(), values_.dtype()), for_each_head(values_));
    }
    Tensors outputs{astype(call_.value(kQuery).shape.size() == 3 ? merge_heads(y) : y, queries_.dtype()), keys_,
                    values_};
    if (call_.wants(3)) outputs.push_back(astype(stages[stage], queries_.dtype()));
    return outputs;
  }

 private:
  [[nodiscard]] Tensor with_past(Input now, Input past) const {
    const Tensor x = by_heads(call_, call_.ranked(now, 3, 4), "kv_num_heads");
    return call_.has(past) ? concat({call_[past], x}, 2) : x;
  }

  void restrict_by_positions() {
    const auto restrict = [&](const Tensor& condition) { visible_ = visible_ ? *visible_ && condition : condition; };
    const Tensor key = arange(keys_.shape()[2], call_.device());
    Tensor query = expand_dims(arange(queries_.shape()[2], call_.device()), 1);
    if (call_.has(kPastKey)) query = query + call_.value(kPastKey).shape[2];
    if (call_.has(kLengths)) {
      const Tensor lengths = along(call_[kLengths], 0, 4);
      restrict(key < lengths);
      if (!call_.has(kPastKey)) query = query + (lengths - queries_.shape()[2]);
    }
    if (call_.flag("is_causal")) restrict(key <= query);
    if (const std::int64_t left = call_.integer("left_window_size", -1); left >= 0) restrict(query - key <= left);
    if (const std::int64_t right = call_.integer("right_window_size", -1); right >= 0) restrict(key - query <= right);
  }

  void refuse_unsettled(std::int64_t stage) const {
    if (call_.opset() >= kSettledOpset) return;
    const bool is_masked = bias_ || visible_;
    if (is_masked && cap_ > 0) Call::refuse("a softcap with a mask, before opset 25,");
    if (is_masked && stage == 1) Call::refuse("qk_matmul_output_mode 1 with a mask, before opset 25,");
    if (cap_ > 0 && stage == 1) Call::refuse("qk_matmul_output_mode 1 with a softcap, before opset 25,");
    if (call_.has(kLengths) && call_.flag("is_causal"))
      Call::refuse("is_causal with nonpad_kv_seqlen, before opset 25,");
  }

  [[nodiscard]] Tensor for_each_head(const Tensor& x) const {
    return repeat(x, queries_.shape()[1] / std::max<std::int64_t>(x.shape()[1], 1), 1);
  }

  // The scores; capped; masked; and the weights.
  [[nodiscard]] Tensors stages_of_weights() const {
    const DType wide = working_type(queries_.dtype());
    const Tensor scores = matmul(astype(queries_, wide), matrix_transpose(astype(for_each_head(keys_), wide))) * scale_;
    const Tensor capped = cap_ > 0 ? tanh(scores / cap_) * cap_ : scores;
    Tensor logits = bias_ ? capped + astype(*bias_, wide) : capped;
    if (visible_) logits = where(*visible_, logits, kHidden);
    return {scores, capped, logits, where(equal(max(logits, -1, true), kHidden), 0, softmax(logits))};
  }

  const Call& call_;
  Tensor queries_;
  Tensor keys_;
  Tensor values_;
  double scale_;
  double cap_;
  std::optional<Tensor> bias_;
  std::optional<Tensor> visible_;
};

Tensors attend(const Call& call) { return Attention(call).record(); }

Tensor rotated(const Call& call) {
  const Tensor x = by_heads(call, call.ranked(0, 3, 4), "num_heads");
  const std::int64_t given = call.integer("rotary_embedding_dim", 0);
  const std::int64_t turned = given > 0 ? given : x.shape()[3];
  const auto table = [&](std::size_t input) {
    return expand_dims(slice(call.has(3) ? take(call[input], call[3], 0) : call[input], -1, 0, turned / 2), 1);
  };
  const RopePairs pairs = call.flag("interleaved") ? RopePairs::kInterleaved : RopePairs::kHalves;
  const Tensor y = concat({rope(slice(x, 3, 0, turned), table(1), table(2), pairs), slice(x, 3, turned, {})}, 3);
  return call.value(0).shape.size() == 3 ? merge_heads(y) : y;
}

}  // namespace

OpTable attention_ops() { return {{"Attention", attend}, {"RotaryEmbedding", one<rotated>}}; }

}  // namespace sinter::onnx
