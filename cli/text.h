// Wording that the commands share, and making a model's own text safe to show.
#pragma once

#include <cstddef>
#include <cstdint>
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

/// In the unit that suits it, as "12.50 us" or "1.5 MiB".
std::string duration_text(double seconds);
std::string bytes_text(std::int64_t bytes);
/// As "1 kernel" or "2 kernels".
std::string count_text(std::int64_t count, std::string_view noun);

/// Appends `item` to a list whose items `separator` parts.
void append_item(std::string& list, std::string_view item, std::string_view separator = ", ");

}  // namespace sinter::cli
