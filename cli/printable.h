// Making a model's own text safe to show.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sinter::cli {

/// The bytes of the character that `text` starts with. It is 0 for a control character, for one that changes the
/// direction of writing, and for bytes that are not UTF-8.
std::size_t printable_length(std::string_view text);

/// The text with every byte of such characters spelled as "\xNN".
std::string printable(std::string_view text);
/// The same, but line feeds stay.
std::string printable_lines(std::string_view text);
/// `printable`, in double quotes.
std::string in_quotes(std::string_view text);

}  // namespace sinter::cli
