// Reading text files as people's editors save them.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace common {

/// The code points of `text`. Throws `kInvalidArgument` unless it is UTF-8.
std::u32string decode_utf8(std::string_view text);

/// All of a stream, as UTF-8 whose lines end in LF. It may be UTF-8, with or without a byte order mark, or UTF-16 with
/// one, and its lines may end in LF, CRLF or CR. Anything else throws `kBadFile`, naming `source` and the line.
std::string read_text(std::istream& in, const std::string& source);
/// The same for a file. Throws `kIo` if it cannot be read.
std::string read_text(const std::filesystem::path& path);

/// The lines of what `read_text` gave.
std::vector<std::string> split_lines(std::string_view text);
/// The lines that are not blank, without the white space around them.
std::vector<std::string> split_sentences(std::string_view text);

}  // namespace common
