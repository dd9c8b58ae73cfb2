// The header of a .npy file: a magic string, a version, a length, and that much text of a Python dictionary.
#pragma once

#include <cstdint>
#include <string>

#include "io/file.h"
#include "sinter/npy.h"

namespace sinter::npy {

struct Header {
  DType dtype = f32;
  Shape shape;
  SaveNpyOptions layout;
  /// Where the data begins in the file.
  std::uint64_t data_offset = 0;
};

/// Throws `kBadFile` or `kUnsupported`, naming the file and the cause, unless the header is valid and its array is
/// exactly the rest of the file.
Header read_header(const InputFile& file);
/// All that comes before the data, padded so that the data is aligned. The dtype is not bf16.
std::string format_header(const Header& header);

}  // namespace sinter::npy
