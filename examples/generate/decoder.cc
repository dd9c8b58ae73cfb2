#include "examples/generate/decoder.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace generate {
namespace {

namespace st = sinter;
using st::Tensor;

// A prompt is read in chunks of these two lengths, so that its own length needs no new plan. The last is padded. What
// the padding puts in the cache is not seen, and is overwritten by the tokens that come in its place.
constexpr std::int64_t kLongChunk = 256;
constexpr std::int64_t kShortChunk = 32;
// The cache is a multiple of this, so that runs of about the same length share their plans.
constexpr std::int64_t kCacheStep = 64;

DecoderState read_chunk(const Llama& model, const Sampling& sampling, DecoderState state, const Tensor& tokens,
                        const Tensor& count) {
  const Tensor last = st::take(model.forward(state.cache, tokens, state.length), count - 1, 0);
  state.next = sample(model.logits(last), sampling);
  state.length = state.length + st::squeeze(count);
  return state;
}

DecoderState read_next(const Llama& model, const Sampling& sampling, DecoderState state) {
  state.next = sample(model.logits(model.forward(state.cache, state.next, state.length)), sampling);
  state.length = state.length + 1;
  return state;
}

}  // namespace

Tensor sample(Tensor logits, const Sampling& sampling) {
  if (sampling.top_k == 1 || sampling.temperature == 0) return st::argmax(std::move(logits), -1);
  const std::int64_t count = std::min(sampling.top_k, logits.shape().back());
  const st::TopK best = st::top_k(std::move(logits), count);
  // With Gumbel noise, each is the greatest as often as the softmax says.
  const Tensor noise = -st::log(-st::log(st::random::uniform(best.values.shape())));
  const Tensor place = st::argmax(best.values + (noise * sampling.temperature), -1, true);
  return st::squeeze(st::gather(best.indices, -1, place), -1);
}

Decoder::Decoder(const Llama& model, std::int64_t capacity, Sampling sampling)
    : capacity_(capacity),
      state_{model.empty_cache((capacity + kShortChunk + kCacheStep - 2) / kCacheStep * kCacheStep),
             st::tensor(std::int64_t{0}), st::tensor({std::int64_t{0}})},
      read_(std::bind_front(read_chunk, std::cref(model), sampling)),
      advance_(std::bind_front(read_next, std::cref(model), sampling)) {}

void Decoder::make_room(std::int64_t tokens) {
  if (length_ + tokens > capacity_) {
    throw st::Error(st::ErrorCode::kInvalidArgument,
                    "the decoder has room for only " + std::to_string(capacity_) + " tokens");
  }
  length_ += tokens;
}

void Decoder::read(std::span<const std::int32_t> tokens) {
  make_room(std::ssize(tokens));
  while (!tokens.empty()) {
    std::vector<std::int64_t> chunk(std::ssize(tokens) >= kLongChunk ? kLongChunk : kShortChunk);
    const std::size_t count = std::min(chunk.size(), tokens.size());
    std::ranges::copy(tokens.first(count), chunk.begin());
    state_ = read_(std::move(state_), st::tensor(chunk), st::tensor({static_cast<std::int64_t>(count)}));
    tokens = tokens.subspan(count);
  }
}

void Decoder::prepare() { advance_.prepare(DecoderState(state_)); }

void Decoder::advance() {
  make_room(1);
  state_ = advance_(std::move(state_));
}

}  // namespace generate
