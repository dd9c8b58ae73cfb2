// The header of a GGUF file: a version, two counts, the metadata, and a record for each tensor. The data follows it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "io/file.h"
#include "sinter/gguf.h"

namespace sinter::gguf {

/// A tensor and where its bytes are in the file. One of a type that Sinter lacks is given none.
struct Entry {
  GgufTensor stored;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

struct Header {
  int version = 0;
  GgufMetadata metadata;
  std::map<std::string, Entry, std::less<>> entries;
};

/// Throws, naming the file, the key or tensor and the cause, unless the header is valid and its tensors fit the file.
Header read_header(const MappedFile& file);

}  // namespace sinter::gguf
