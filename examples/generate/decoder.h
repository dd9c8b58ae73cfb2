// The loop of a language model. The cache, the position and the choice of each token all stay on the device.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <tuple>

#include "examples/generate/llama.h"

namespace generate {

/// How the next token is chosen. The default is the likeliest.
struct Sampling {
  /// It is drawn from this many of the likeliest, with the process's generator.
  std::int64_t top_k = 1;
  /// What their logits are divided by.
  double temperature = 1;
};

/// The i64 index that `sampling` chooses in each row of logits.
sinter::Tensor sample(sinter::Tensor logits, const Sampling& sampling);

/// All that one step leaves to the next.
struct DecoderState {
  KvCache cache;
  /// How many tokens the cache has.
  sinter::Tensor length;
  /// The one chosen to follow them.
  sinter::Tensor next;
};

class Decoder {
 public:
  /// Has room for `capacity` tokens, those of the prompt included. `model` must outlive it.
  Decoder(const Llama& model, std::int64_t capacity, Sampling sampling = {});

  /// Starts on more tokens of the prompt. Like `advance`, it throws `kInvalidArgument` if they do not fit.
  void read(std::span<const std::int32_t> tokens);
  /// Plans and compiles `advance`, which otherwise does so when first called.
  void prepare();
  /// The token chosen to follow those so far, as a tensor of one element.
  [[nodiscard]] const sinter::Tensor& next() const { return state_.next; }
  /// Starts on that token, without waiting for it.
  void advance();

 private:
  void make_room(std::int64_t tokens);

  std::int64_t capacity_;
  std::int64_t length_ = 0;
  DecoderState state_;
  sinter::Compiled<std::function<DecoderState(DecoderState, sinter::Tensor, sinter::Tensor)>> read_;
  sinter::Compiled<std::function<DecoderState(DecoderState)>> advance_;
};

}  // namespace generate

template <>
struct sinter::TreeTraits<generate::DecoderState> {
  static auto members(auto& self) { return std::tie(self.cache, self.length, self.next); }
};
