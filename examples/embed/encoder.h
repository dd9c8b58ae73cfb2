// Sentences to embeddings, with a model loaded from its folder.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "examples/embed/bert.h"
#include "examples/embed/model_folder.h"
#include "examples/embed/tokenizer.h"
#include "sinter/tensor.h"

namespace embed {

/// sentence-transformers' default.
inline constexpr std::size_t kDefaultBatchSize = 32;

/// A tokenizer and its model, on the device that is the default when it is made.
class Encoder {
 public:
  /// The weights are converted to `dtype`.
  explicit Encoder(const std::filesystem::path& folder, sinter::DType dtype = sinter::f32)
      : Encoder(folder, dtype, read_settings(folder)) {}

  [[nodiscard]] const Tokenizer& tokenizer() const { return tokenizer_; }

  /// Records the ops for one padded batch, which must not be empty. The result is as for `embed`.
  [[nodiscard]] sinter::Tensor record(std::span<const Tokens> batch) const;
  /// An f32 row of length 1 for each sentence, in their order. Sentences of like length share a batch.
  [[nodiscard]] sinter::Tensor embed(std::span<const Tokens> sentences,
                                     std::size_t batch_size = kDefaultBatchSize) const;

 private:
  Encoder(const std::filesystem::path& folder, sinter::DType dtype, const ModelSettings& settings);

  sinter::Device device_;
  std::size_t width_;
  Tokenizer tokenizer_;
  Bert bert_;
};

}  // namespace embed
