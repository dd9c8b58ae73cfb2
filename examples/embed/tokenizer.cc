#include "examples/embed/tokenizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <span>
#include <utility>

#include "examples/common/text.h"
#include "sinter/error.h"

namespace embed {
namespace {

constexpr std::size_t kMaxWordLength = 100;  // BERT reads a longer word as [UNK].
constexpr std::u32string_view kSpecialTokens[] = {U"[CLS]", U"[SEP]", U"[UNK]", U"[PAD]", U"[MASK]"};
// The ideographs that the `tokenizers` package makes words of. Kana and Hangul are not among them.
constexpr std::pair<char32_t, char32_t> kChineseRanges[] = {
    {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
    {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
};

utf8proc_int32_t code(char32_t c) { return static_cast<utf8proc_int32_t>(c); }

bool in_categories(char32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code(c));
  return category >= first && category <= last;
}

bool is_space(char32_t c) {
  return c == '\t' || c == '\n' || c == '\r' || in_categories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

// Control, format and private-use characters, and the replacement character.
bool is_noise(char32_t c) { return c == 0xFFFD || in_categories(c, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO); }

// To BERT, ASCII symbols such as $ and + are punctuation too.
bool is_punctuation(char32_t c) {
  return c < 0x80 ? std::ispunct(code(c)) != 0 : in_categories(c, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool is_chinese(char32_t c) {
  return std::ranges::any_of(kChineseRanges, [c](const auto& range) { return c >= range.first && c <= range.second; });
}

// Unicode's form NFD, less its nonspacing marks.
std::u32string without_accents(std::u32string_view text) {
  std::u32string result;
  std::multimap<int, char32_t> marks;  // A base character and its marks, which NFD orders by combining class.
  const auto flush_marks = [&] {
    for (const auto& [combining_class, mark] : marks) result += mark;
    marks.clear();
  };
  for (const char32_t c : text) {
    std::array<utf8proc_int32_t, 4> parts{};  // No canonical decomposition is longer.
    const auto count = utf8proc_decompose_char(code(c), parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    for (const utf8proc_int32_t part : std::span(parts).first(static_cast<std::size_t>(count))) {
      const utf8proc_property_t& property = *utf8proc_get_property(part);
      if (property.combining_class == 0) flush_marks();
      if (property.category != UTF8PROC_CATEGORY_MN) marks.emplace(property.combining_class, part);
    }
  }
  flush_marks();
  return result;
}

}  // namespace

Tokenizer::Tokenizer(const std::vector<std::string>& vocabulary, TokenizerOptions options) : options_(options) {
  std::int32_t id = 0;
  for (const std::string& token : vocabulary) ids_[common::decode_utf8(token)] = id++;
  if (!ids_.contains(U"[CLS]") || !ids_.contains(U"[SEP]") || !ids_.contains(U"[UNK]")) {
    throw sinter::Error(sinter::ErrorCode::kBadFile, "the vocabulary lacks one of the tokens [CLS], [SEP] and [UNK]");
  }
}

Tokens Tokenizer::encode(std::string_view text) const {
  const std::u32string characters = common::decode_utf8(text);
  const std::u32string_view all = characters;
  Tokens tokens{ids_.at(U"[CLS]")};
  std::size_t start = 0;
  for (std::size_t at = all.find('['); at != std::u32string_view::npos; at = all.find('[', at + 1)) {
    for (const std::u32string_view special : kSpecialTokens) {
      if (!all.substr(at).starts_with(special)) continue;
      append_words(normalize(all.substr(start, at - start)), tokens);
      append_pieces(special, tokens);
      start = at + special.size();
    }
  }
  append_words(normalize(all.substr(start)), tokens);
  tokens.resize(std::min(tokens.size(), options_.max_length - 1));
  tokens.push_back(ids_.at(U"[SEP]"));
  return tokens;
}

std::u32string Tokenizer::normalize(std::u32string_view text) const {
  std::u32string result;
  for (const char32_t c : text) {
    if (is_space(c)) {
      result += U' ';
    } else if (options_.split_chinese && is_chinese(c)) {
      result += {U' ', c, U' '};
    } else if (!is_noise(c)) {
      result += c;
    }
  }
  if (options_.strip_accents) result = without_accents(result);
  if (options_.lower_case) {
    for (char32_t& c : result) c = static_cast<char32_t>(utf8proc_tolower(code(c)));
  }
  return result;
}

void Tokenizer::append_words(std::u32string_view text, Tokens& tokens) const {
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != ' ' && !is_punctuation(text[at])) continue;
    append_pieces(text.substr(start, at - start), tokens);
    if (text[at] != ' ') append_pieces(text.substr(at, 1), tokens);
    start = at + 1;
  }
  append_pieces(text.substr(start), tokens);
}

// Takes the longest known piece each time. A word with a part that no piece matches is [UNK] as a whole.
void Tokenizer::append_pieces(std::u32string_view word, Tokens& tokens) const {
  const std::size_t tokens_before = tokens.size();
  std::size_t start = 0;
  for (std::size_t end = word.size(); end > start && word.size() <= kMaxWordLength;) {
    const auto piece = ids_.find(std::u32string(start == 0 ? U"" : U"##").append(word.substr(start, end - start)));
    if (piece == ids_.end()) {
      --end;
    } else {
      tokens.push_back(piece->second);
      start = std::exchange(end, word.size());
    }
  }
  if (start < word.size()) {
    tokens.resize(tokens_before);
    tokens.push_back(ids_.at(U"[UNK]"));
  }
}

}  // namespace embed
