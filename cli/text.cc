#include "cli/text.h"

#include <array>
#include <bit>
#include <iomanip>
#include <sstream>

namespace sinter::cli {
namespace {

bool is_printable(char32_t code) {
  const auto is_in = [code](char32_t first, char32_t last) { return code >= first && code <= last; };
  const bool is_control = code < 0x20 || is_in(0x7f, 0x9f);
  const bool reorders_text = is_in(0x2028, 0x202e) || is_in(0x2066, 0x2069);
  const bool is_unicode = code <= 0x10ffff && !is_in(0xd800, 0xdfff);
  return is_unicode && !is_control && !reorders_text;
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

std::string with_unit(double value, int decimals, std::string_view unit) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(decimals) << value << ' ' << unit;
  return out.str();
}

}  // namespace

std::size_t printable_length(std::string_view text) {
  // By length. A longer spelling of a smaller code is not UTF-8.
  constexpr std::array<char32_t, 5> kLeastCode = {0, 0, 0x80, 0x800, 0x10000};
  if (text.empty()) return 0;
  const auto first = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(first);
  if (length == 0) return is_printable(first) ? 1 : 0;
  if (length == 1 || length >= kLeastCode.size() || length > text.size()) return 0;
  char32_t code = first & (0x7fU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if (std::countl_one(byte) != 1) return 0;
    code = (code << 6) | (byte & 0x3fU);
  }
  return code >= kLeastCode[length] && is_printable(code) ? length : 0;
}

std::string printable(std::string_view text) { return escape(text, /*keeps_lines=*/false); }

std::string printable_lines(std::string_view text) { return escape(text, /*keeps_lines=*/true); }

std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

std::string duration_text(double seconds) {
  if (seconds >= 1) return with_unit(seconds, 2, "s");
  return seconds >= 1e-3 ? with_unit(seconds * 1e3, 2, "ms") : with_unit(seconds * 1e6, 2, "us");
}

std::string bytes_text(std::int64_t bytes) {
  constexpr double kKiB = 1024;
  const auto amount = static_cast<double>(bytes);
  if (amount >= kKiB * kKiB) return with_unit(amount / (kKiB * kKiB), 1, "MiB");
  return amount >= kKiB ? with_unit(amount / kKiB, 1, "KiB") : count_text(bytes, "byte");
}

std::string count_text(std::int64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

void append_item(std::string& list, std::string_view item, std::string_view separator) {
  if (!list.empty()) list += separator;
  list += item;
}

}  // namespace sinter::cli
