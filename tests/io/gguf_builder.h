// Making small GGUF files. Types go by their numbers in the format.
#pragma once

#include <cstdint>
#include <string>

#include "sinter/shape.h"

namespace sinter::test::gguf {

inline constexpr std::uint32_t kString = 8;
inline constexpr std::uint32_t kArray = 9;

template <typename T>
std::string field(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string text(const std::string& characters) { return field<std::uint64_t>(characters.size()) + characters; }

/// What comes before the keys, which the tensors' records follow.
inline std::string start(std::uint64_t tensors, std::uint64_t keys) {
  return "GGUF" + field<std::uint32_t>(3) + field(tensors) + field(keys);
}

/// What comes before a key's value.
inline std::string key(const std::string& name, std::uint32_t type) { return text(name) + field(type); }

/// What comes before an array's elements.
inline std::string array(std::uint32_t type, std::uint64_t count) { return field(type) + field(count); }

/// `extents` have the contiguous axis first.
inline std::string record(const std::string& name, const Shape& extents, std::uint32_t type, std::uint64_t offset) {
  std::string bytes = text(name) + field<std::uint32_t>(extents.size());
  for (const std::int64_t extent : extents) bytes += field(extent);
  return bytes + field(type) + field(offset);
}

/// The header, its padding, and so many bytes of data.
inline std::string with_data(std::string header, std::size_t bytes) {
  header.resize(((header.size() + 31) / 32 * 32) + bytes, '\1');
  return header;
}

}  // namespace sinter::test::gguf
