// Showing a file's own text in a message.
#pragma once

#include <string>
#include <string_view>

namespace sinter {

/// The text quoted, escaped and of bounded length.
std::string quote(std::string_view text);

}  // namespace sinter
