// Reading JSON that may be anything, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "nlohmann/json.hpp"

namespace sinter {

using Json = nlohmann::json;

/// The safetensors format's own limit on a header.
inline constexpr std::uint64_t kMaxJsonBytes = 100'000'000;
/// A value takes many times its text in memory. This is room for 400,000 tensors in a header.
inline constexpr std::size_t kMaxJsonValues = std::size_t{1} << 22;

/// Throws `kBadFile`, with `what` as its subject, unless the text is one object that is within the limits and repeats
/// no key. It may begin with a byte order mark.
Json parse_json_object(const std::string& text, const char* what);

}  // namespace sinter
