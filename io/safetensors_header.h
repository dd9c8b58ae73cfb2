// The header of a safetensors file: its length in 8 little-endian bytes, then that much JSON. The data follows it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "io/file.h"
#include "sinter/error.h"
#include "sinter/safetensors.h"

namespace sinter::safetensors {

/// A tensor and where its bytes are, counted from the end of the header.
struct Entry {
  SafetensorsTensor stored;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// A header whose entries cover the rest of the file exactly.
struct Header {
  std::map<std::string, Entry, std::less<>> entries;
  SafetensorsMetadata metadata;
  /// Where the data begins in the file.
  std::uint64_t data_offset = 0;
};

/// Throws `kBadFile`, naming the file, the tensor and the cause, unless the header is valid and fits the file.
Header read_header(const InputFile& file);
/// All that comes before the data, padded so that the data is aligned. Throws `kInvalidArgument` for a bad name.
std::string format_header(const Header& header);

/// The format's name for a dtype.
std::string_view type_name(DType dtype);

}  // namespace sinter::safetensors
