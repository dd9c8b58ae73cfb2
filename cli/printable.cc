#include "cli/printable.h"

#include <utf8proc.h>

namespace sinter::cli {
namespace {

bool is_printable(utf8proc_int32_t code) {
  const auto is_in = [code](int first, int last) { return code >= first && code <= last; };
  const bool reorders_text = is_in(0x2028, 0x202e) || is_in(0x2066, 0x2069);
  return utf8proc_category(code) != UTF8PROC_CATEGORY_CC && !reorders_text;
}

std::string escape(std::string_view text, bool keeps_lines) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const std::size_t length = keeps_lines && text[0] == '\n' ? 1 : printable_length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

}  // namespace

std::size_t printable_length(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return length > 0 && is_printable(code) ? length : 0;
}

std::string printable(std::string_view text) { return escape(text, /*keeps_lines=*/false); }

std::string printable_lines(std::string_view text) { return escape(text, /*keeps_lines=*/true); }

std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

}  // namespace sinter::cli
