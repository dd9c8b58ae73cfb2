#include "examples/common/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "sinter/error.h"

namespace common {
namespace {

using sinter::Error;
using sinter::ErrorCode;

constexpr char32_t kByteOrderMark = 0xFEFF;

// Decodes up to the first byte that is not UTF-8, and leaves the rest in `text`.
std::u32string take_utf8(std::string_view& text) {
  std::u32string characters;
  while (!text.empty()) {
    utf8proc_int32_t c = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &c);
    if (length < 0) break;
    characters += static_cast<char32_t>(c);
    text.remove_prefix(static_cast<std::size_t>(length));
  }
  return characters;
}

// The same for UTF-16 that begins with a byte order mark.
std::u32string take_utf16(std::string_view& text) {
  const std::size_t high = text.front() == '\xFE' ? 0 : 1;
  const auto unit = [&](std::size_t at) -> char32_t {
    if (at + 2 > text.size()) return 0;
    return static_cast<unsigned char>(text[at + high]) << 8U | static_cast<unsigned char>(text[at + 1 - high]);
  };
  std::u32string characters;
  while (text.size() >= 2) {
    const bool is_pair = (unit(0) & 0xFC00) == 0xD800 && (unit(2) & 0xFC00) == 0xDC00;
    const char32_t c = is_pair ? 0x10000 + ((unit(0) & 0x3FF) << 10U | (unit(2) & 0x3FF)) : unit(0);
    if (!utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(c))) break;
    characters += c;
    text.remove_prefix(is_pair ? 4 : 2);
  }
  return characters;
}

std::string encode_utf8(std::u32string_view characters) {
  std::string text;
  for (const char32_t c : characters) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(c), bytes.data()));
  }
  return text;
}

std::u32string with_line_feeds(std::u32string_view characters) {
  std::u32string result;
  for (char32_t previous = 0; const char32_t c : characters) {
    if (c != '\n' || previous != '\r') result += c == '\r' ? U'\n' : c;
    previous = c;
  }
  return result;
}

// Files that were joined have a byte order mark at the start of each part.
bool is_blank(char32_t c) {
  return c <= ' ' || c == kByteOrderMark || utf8proc_category(static_cast<utf8proc_int32_t>(c)) == UTF8PROC_CATEGORY_ZS;
}

}  // namespace

std::u32string decode_utf8(std::string_view text) {
  std::u32string characters = take_utf8(text);
  if (!text.empty()) {
    constexpr std::size_t kQuoted = 40;
    const std::string last = encode_utf8(characters.substr(characters.size() - std::min(kQuoted, characters.size())));
    throw Error(ErrorCode::kInvalidArgument, "the text is not valid UTF-8 at character " +
                                                 std::to_string(characters.size() + 1) + ", after \"" + last + '"');
  }
  return characters;
}

std::string read_text(std::istream& in, const std::string& source) {
  std::ostringstream buffer;
  buffer << in.rdbuf();
  std::string_view rest = buffer.view();
  const bool is_utf16 = rest.starts_with("\xFF\xFE") || rest.starts_with("\xFE\xFF");
  std::u32string characters = with_line_feeds(is_utf16 ? take_utf16(rest) : take_utf8(rest));
  // A NUL means a binary file, or UTF-16 with no mark, which could otherwise pass for UTF-8.
  const auto end = std::ranges::find(characters, U'\0');
  if (!rest.empty() || end != characters.end()) {
    const auto line = 1 + std::count(characters.begin(), end, U'\n');
    throw Error(ErrorCode::kBadFile, source + ", line " + std::to_string(line) + ": not " +
                                         (is_utf16 ? "UTF-16" : "UTF-8") + " text; save or convert it as UTF-8");
  }
  return encode_utf8(std::u32string_view(characters).substr(characters.starts_with(kByteOrderMark) ? 1 : 0));
}

std::string read_text(const std::filesystem::path& path) {
  const std::string source = "'" + path.string() + "'";
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw Error(ErrorCode::kIo, source + " is a folder, not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error(ErrorCode::kIo, "cannot read " + source + ": " + std::generic_category().message(errno));
  return read_text(file, source);
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    text.remove_prefix(lines.emplace_back(text.substr(0, text.find('\n'))).size());
    if (!text.empty()) text.remove_prefix(1);
  }
  return lines;
}

std::vector<std::string> split_sentences(std::string_view text) {
  std::vector<std::string> sentences;
  for (const std::string& line : split_lines(text)) {
    const std::u32string characters = decode_utf8(line);
    std::u32string_view sentence = characters;
    while (!sentence.empty() && is_blank(sentence.front())) sentence.remove_prefix(1);
    while (!sentence.empty() && is_blank(sentence.back())) sentence.remove_suffix(1);
    if (!sentence.empty()) sentences.push_back(encode_utf8(sentence));
  }
  return sentences;
}

}  // namespace common
