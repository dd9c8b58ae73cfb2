// The text that is learned. Its tokens are the bytes of its UTF-8.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "sinter/tensor.h"

namespace train {

inline constexpr std::int64_t kByteValues = 256;

/// A file's text, or that of a folder's .md and .txt files in the order of their names. Throws if there are none.
std::string read_corpus(const std::filesystem::path& path);

/// `count` stretches of `length` bytes as i32, from places that `seed` and `step` alone decide. The text is no shorter.
sinter::Tensor draw_batch(const std::string& text, std::int64_t count, std::int64_t length, std::uint64_t seed,
                          std::int64_t step);

}  // namespace train
