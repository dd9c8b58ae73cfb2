#include "examples/embed/encoder.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "examples/common/weights.h"
#include "sinter/sinter.h"

namespace embed {
namespace {

namespace st = sinter;

// Batches are padded to a multiple of this, so that a few plans serve all lengths and rows stay aligned.
constexpr std::size_t kLengthStep = 16;

std::size_t padded_length(const Tokens& tokens) {
  return (tokens.size() + kLengthStep - 1) / kLengthStep * kLengthStep;
}

WeightSource weights_in(const std::filesystem::path& folder, st::DType dtype) {
  return [dtype, stored = common::Weights(folder)](const std::string& name, const st::Shape& shape) {
    // A checkpoint that has a task's head keeps the encoder under "bert.".
    st::Tensor converted = stored.load(stored.contains("bert." + name) ? "bert." + name : name, shape, dtype);
    st::eval(converted);  // Once, here: left lazy, the cast would be fused into the first batch's kernels.
    return converted;
  };
}

}  // namespace

Encoder::Encoder(const std::filesystem::path& folder, st::DType dtype, const ModelSettings& settings)
    : device_(st::default_device()),
      width_(static_cast<std::size_t>(settings.bert.hidden_size)),
      tokenizer_(settings.vocabulary, settings.tokenizer),
      bert_(settings.bert, weights_in(folder, dtype)) {}

st::Tensor Encoder::record(std::span<const Tokens> batch) const {
  const Tokens& longest = *std::ranges::max_element(batch, {}, &Tokens::size);
  const std::size_t length = std::max(longest.size(), std::min(padded_length(longest), tokenizer_.max_length()));
  Tokens ids;
  std::vector<bool> is_token;
  for (const Tokens& sentence : batch) {
    ids.insert(ids.end(), sentence.begin(), sentence.end());
    is_token.resize(ids.size(), true);
    ids.resize(ids.size() + length - sentence.size(), 0);  // Padding is masked, so any id will do.
    is_token.resize(ids.size(), false);
  }
  const st::Shape shape{std::ssize(batch), static_cast<std::int64_t>(length)};
  const st::Tensor mask = st::tensor(is_token, shape, device_);
  return pool(bert_(st::tensor(ids, shape, device_), mask), mask);
}

st::Tensor Encoder::embed(std::span<const Tokens> sentences, std::size_t batch_size) const {
  if (batch_size == 0) throw st::Error(st::ErrorCode::kInvalidArgument, "the batch size must be at least 1");
  std::vector<std::size_t> order(sentences.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(-std::ssize(sentences[i]), i); });

  std::vector<float> embeddings(sentences.size() * width_);
  for (auto next = order.begin(); next != order.end();) {
    const auto first = next;
    std::vector<Tokens> batch{sentences[*next++]};
    // A sentence that would be at least half padding starts a batch of its own.
    while (next != order.end() && batch.size() < batch_size &&
           2 * padded_length(sentences[*next]) > padded_length(batch[0])) {
      batch.push_back(sentences[*next++]);
    }
    const std::vector<float> rows = record(batch).to_vector<float>();
    for (std::size_t i = 0; i < batch.size(); ++i)
      std::copy_n(&rows[i * width_], width_, &embeddings[first[i] * width_]);
  }
  return st::tensor(embeddings, {std::ssize(sentences), static_cast<std::int64_t>(width_)}, device_);
}

}  // namespace embed
