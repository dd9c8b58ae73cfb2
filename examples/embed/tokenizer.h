// BERT's WordPiece tokenizer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace embed {

/// The ids of one sentence's tokens, from [CLS] to [SEP].
using Tokens = std::vector<std::int32_t>;

/// The settings of a model's tokenizer_config.json, with the defaults of an uncased model.
struct TokenizerOptions {
  bool lower_case = true;
  bool strip_accents = true;
  bool split_chinese = true;
  /// The most tokens of a sentence, [CLS] and [SEP] included. The rest is cut off.
  std::size_t max_length = 512;
};

/// Gives the ids that the `tokenizers` package gives for a BERT model.
class Tokenizer {
 public:
  /// A token's id is its place in `vocabulary`. Throws `kBadFile` if [CLS], [SEP] or [UNK] is not there.
  Tokenizer(const std::vector<std::string>& vocabulary, TokenizerOptions options);

  /// A special token in the text, such as "[MASK]", stands for itself. Throws `kInvalidArgument` unless it is UTF-8.
  [[nodiscard]] Tokens encode(std::string_view text) const;
  [[nodiscard]] std::size_t max_length() const { return options_.max_length; }

 private:
  [[nodiscard]] std::u32string normalize(std::u32string_view text) const;
  void append_words(std::u32string_view text, Tokens& tokens) const;
  void append_pieces(std::u32string_view word, Tokens& tokens) const;

  TokenizerOptions options_;
  std::unordered_map<std::u32string, std::int32_t> ids_;
};

}  // namespace embed
