// Wording that the commands share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sinter::cli {

/// In the unit that suits it, as "12.50 us" or "1.5 MiB".
std::string duration_text(double seconds);
std::string bytes_text(std::int64_t bytes);
/// As "1 kernel" or "2 kernels".
std::string count_text(std::int64_t count, std::string_view noun);

/// Appends `item` to a list whose items `separator` parts.
void append_item(std::string& list, std::string_view item, std::string_view separator = ", ");

}  // namespace sinter::cli
