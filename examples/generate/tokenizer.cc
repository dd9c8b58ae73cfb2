#include "examples/generate/tokenizer.h"

#include <algorithm>
#include <array>
#include <queue>
#include <tuple>
#include <utility>

#include "examples/common/text.h"
#include "sinter/error.h"

namespace generate {
namespace {

using Kind = Vocabulary::Kind;
using Spaced = Vocabulary::Spaced;

constexpr std::string_view kVisibleSpace = "\xE2\x96\x81";

// GPT-2's character for each byte: the byte's own if that is visible in Latin-1, and else the next from U+0100 up.
constexpr std::array<char32_t, 256> kByteCharacters = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < characters.size(); ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = is_visible ? byte : spare++;
  }
  return characters;
}();

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const unsigned char byte : bytes) {
    const char32_t character = kByteCharacters[byte];
    if (character >= 0x80) spelling += static_cast<char>(0xC0 | (character >> 6));
    spelling += static_cast<char>(character < 0x80 ? character : 0x80 | (character & 0x3F));
  }
  return spelling;
}

std::string byte_token(unsigned char byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return std::string("<0x") + kDigits[byte / 16] + kDigits[byte % 16] + ">";
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace

Tokenizer::Tokenizer(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {
  const Vocabulary& v = vocabulary_;
  const auto is_token = [&](Token token) { return token >= 0 && token < std::ssize(v.spellings); };
  if (v.kinds.size() != v.spellings.size() || (v.merges.empty() && v.scores.size() != v.spellings.size()) ||
      !is_token(v.first.value_or(0)) || !std::ranges::all_of(v.stops, is_token)) {
    throw sinter::Error(sinter::ErrorCode::kBadFile, "the tokenizer's types, scores or special tokens do not fit its " +
                                                         std::to_string(v.spellings.size()) + " tokens");
  }
  for (const std::string& pattern : v.patterns) patterns_.emplace_back(pattern);
  for (Token token = 0; token < std::ssize(v.spellings); ++token) {
    tokens_.emplace(v.spellings[token], token);
    if (v.kinds[token] == Kind::kWhole && !v.spellings[token].empty()) whole_.push_back(token);
  }
  for (int rank = 0; rank < std::ssize(v.merges); ++rank) merges_.emplace(v.merges[rank], rank);
  std::ranges::sort(whole_, std::greater{}, [&](Token token) { return v.spellings[token].size(); });
}

std::optional<Token> Tokenizer::find(const std::string& spelling) const {
  const auto found = tokens_.find(spelling);
  return found == tokens_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Token> Tokenizer::find_normal(const std::string& spelling) const {
  const std::optional<Token> token = find(spelling);
  return token && vocabulary_.kinds[*token] != Kind::kControl ? token : std::nullopt;
}

std::optional<double> Tokenizer::rank_of(std::string_view left, std::string_view right) const {
  if (merges_.empty()) {
    const std::optional<Token> joined = find_normal(std::string(left).append(right));
    return joined ? std::optional<double>(-vocabulary_.scores[*joined]) : std::nullopt;
  }
  const auto found = merges_.find(std::string(left).append(" ").append(right));
  return found == merges_.end() ? std::nullopt : std::optional<double>(found->second);
}

// SentencePiece takes a whole prompt as one word, so the candidates wait in a heap.
std::vector<std::string_view> Tokenizer::merged(std::string_view word) const {
  // At the first byte of each symbol: where the next begins, and where the one before does. Elsewhere `next` is 0.
  std::vector<std::size_t> next(word.size() + 1);
  std::vector<std::size_t> previous(word.size() + 1);
  for (std::size_t start = 0, end = 1; end <= word.size(); ++end) {
    if (end < word.size() && (word[end] & 0xC0) == 0x80) continue;
    next[start] = end;
    previous[end] = std::exchange(start, end);
  }
  const auto symbol = [&](std::size_t start) { return word.substr(start, next[start] - start); };

  using Candidate = std::tuple<double, std::size_t, std::size_t>;  // The rank, the start and the end.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto propose = [&](std::size_t start) {
    if (next[start] == word.size()) return;
    if (const auto rank = rank_of(symbol(start), symbol(next[start])))
      candidates.emplace(*rank, start, next[next[start]]);
  };
  for (std::size_t start = 0; start < word.size(); start = next[start]) propose(start);
  while (!candidates.empty()) {
    const auto [rank, start, end] = candidates.top();
    candidates.pop();
    if (next[start] == 0 || next[next[start]] != end) continue;
    next[std::exchange(next[start], end)] = 0;
    previous[end] = start;
    if (start > 0) propose(previous[start]);
    propose(start);
  }

  std::vector<std::string_view> symbols;
  for (std::size_t start = 0; start < word.size(); start = next[start]) symbols.push_back(symbol(start));
  return symbols;
}

void Tokenizer::add_word(const std::string& word, std::vector<Token>& tokens) const {
  const bool is_token = vocabulary_.prefers_words && find_normal(word);
  for (const std::string_view symbol : is_token ? std::vector<std::string_view>{word} : merged(word)) {
    if (const std::optional<Token> token = find_normal(std::string(symbol))) {
      tokens.push_back(*token);
      continue;
    }
    // As in the `tokenizers` library, a byte that has no token is left out.
    for (const char byte : symbol) {
      if (const std::optional<Token> token = find(byte_token(byte))) tokens.push_back(*token);
    }
  }
}

void Tokenizer::add_words(std::string_view text, std::vector<Token>& tokens) const {
  if (text.empty()) return;
  const bool is_first = tokens.size() == (vocabulary_.first ? 1 : 0);
  const bool is_spaced = vocabulary_.spaced == Spaced::kEach || (vocabulary_.spaced == Spaced::kFirst && is_first);
  const bool has_space = text.starts_with(' ') || text.starts_with(kVisibleSpace);
  const std::string spaced =
      std::string(is_spaced && (vocabulary_.doubles_space || !has_space) ? " " : "").append(text);
  std::vector<std::string_view> words = {spaced};
  for (const Pattern& pattern : patterns_) {
    for (const std::string_view word : std::exchange(words, {})) pattern.split(word, words);
  }
  for (const std::string_view word : words) {
    add_word(vocabulary_.spells_bytes ? spell_bytes(word) : replaced(word, " ", kVisibleSpace), tokens);
  }
}

void Tokenizer::add_text(std::string_view text, std::vector<Token>& tokens) const {
  for (std::size_t at = 0; at < text.size();) {
    const auto found = std::ranges::find_if(
        whole_, [&](Token token) { return text.substr(at).starts_with(vocabulary_.spellings[token]); });
    if (found == whole_.end()) {
      ++at;
      continue;
    }
    add_words(text.substr(0, at), tokens);
    tokens.push_back(*found);
    text.remove_prefix(std::exchange(at, 0) + vocabulary_.spellings[*found].size());
  }
  add_words(text, tokens);
}

std::vector<Token> Tokenizer::encode(std::span<const Part> parts) const {
  std::vector<Token> tokens;
  if (vocabulary_.first) tokens.push_back(*vocabulary_.first);
  std::string text;
  for (const Part& part : parts) {
    common::decode_utf8(part.text);
    const std::optional<Token> control = part.is_markup ? find(part.text) : std::nullopt;
    if (control && vocabulary_.kinds[*control] == Kind::kControl) {
      add_text(std::exchange(text, {}), tokens);
      tokens.push_back(*control);
    } else {
      text += part.text;
    }
  }
  add_text(text, tokens);
  return tokens;
}

std::string Tokenizer::decode(Token token) const {
  // A model may have more rows than tokens.
  if (token >= std::ssize(vocabulary_.spellings) || vocabulary_.kinds[token] == Kind::kControl) return {};
  const std::string& spelling = vocabulary_.spellings[token];
  if (!vocabulary_.spells_bytes) {
    for (int byte = 0; byte < std::ssize(kByteCharacters) && spelling.starts_with("<0x"); ++byte) {
      if (spelling == byte_token(byte)) return {static_cast<char>(byte)};
    }
    return replaced(spelling, kVisibleSpace, " ");
  }
  if (vocabulary_.kinds[token] == Kind::kWhole) return spelling;
  std::string bytes;
  for (const char32_t character : common::decode_utf8(spelling)) {
    const auto* found = std::ranges::find(kByteCharacters, character);
    if (found == kByteCharacters.end()) return spelling;
    bytes += static_cast<char>(found - kByteCharacters.begin());
  }
  return bytes;
}

}  // namespace generate
