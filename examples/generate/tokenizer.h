// Byte-pair encoding, in GPT-2's manner (SmolLM2, Llama 3) and in SentencePiece's (Llama 2).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "examples/generate/pattern.h"

namespace generate {

using Token = std::int32_t;

/// GPT-2's way to split text into words.
inline constexpr const char* kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// All that a model's files say of its tokenizer.
struct Vocabulary {
  enum class Kind : std::uint8_t {
    kNormal,
    kWhole,    ///< Found in the text before anything is merged.
    kControl,  ///< Never found in the text, and not printed.
  };
  enum class Spaced : std::uint8_t { kNone, kFirst, kEach };

  /// By token.
  std::vector<std::string> spellings;
  std::vector<Kind> kinds;
  /// Which neighbours merge first: by the place of "left right" in `merges`, or if there are none, by the score of the
  /// token that they make.
  std::vector<std::string> merges;
  std::vector<float> scores;
  /// Whether a spelling has a character for each byte. Otherwise it is text with U+2581 for spaces, or "<0x0A>".
  bool spells_bytes = true;
  /// Each splits further what those before it have split.
  std::vector<std::string> patterns;
  /// Whether a word that is itself a token is taken without merging.
  bool prefers_words = false;
  /// Which stretches of text, between whole or control tokens, get a space before them.
  Spaced spaced = Spaced::kNone;
  /// Whether one that starts with a space gets another.
  bool doubles_space = true;

  /// What goes before every prompt.
  std::optional<Token> first;
  /// Those that end a reply.
  std::vector<Token> stops;
  /// In Jinja. Empty for a model that does not chat.
  std::string chat_template;
};

/// A stretch of a prompt.
struct Part {
  std::string text;
  /// Whether it stands for the control token that is spelled so, if there is one.
  bool is_markup = false;
};

class Tokenizer {
 public:
  /// Throws `kBadFile` if the vocabulary is inconsistent.
  explicit Tokenizer(Vocabulary vocabulary);

  [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }
  [[nodiscard]] std::optional<Token> find(const std::string& spelling) const;

  /// The tokens of a whole prompt. Throws `kInvalidArgument` unless it is UTF-8.
  [[nodiscard]] std::vector<Token> encode(std::span<const Part> parts) const;
  /// The token's bytes, which need not be whole characters.
  [[nodiscard]] std::string decode(Token token) const;

 private:
  void add_text(std::string_view text, std::vector<Token>& tokens) const;
  void add_words(std::string_view text, std::vector<Token>& tokens) const;
  void add_word(const std::string& word, std::vector<Token>& tokens) const;
  [[nodiscard]] std::optional<Token> find_normal(const std::string& spelling) const;
  [[nodiscard]] std::optional<double> rank_of(std::string_view left, std::string_view right) const;
  [[nodiscard]] std::vector<std::string_view> merged(std::string_view word) const;

  Vocabulary vocabulary_;
  std::vector<Pattern> patterns_;
  std::unordered_map<std::string, Token> tokens_;
  std::unordered_map<std::string, int> merges_;
  /// The longest first.
  std::vector<Token> whole_;
};

}  // namespace generate
