// The index of a checkpoint in several safetensors files: JSON whose "weight_map" names each tensor's shard.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace sinter::safetensors {

struct Index {
  /// Each once, with links followed.
  std::vector<std::filesystem::path> shards;
  /// For each tensor, a position in `shards`.
  std::map<std::string, std::size_t, std::less<>> homes;
};

/// The index or the safetensors file that a folder stands for. Throws `kIo` if it has none, or several to choose from.
std::filesystem::path checkpoint_in(const std::filesystem::path& folder);

/// Throws `kBadFile`, naming the file and the cause, unless it is valid and its shards are in its folder; and `kIo`.
Index read_index(const std::filesystem::path& path);

}  // namespace sinter::safetensors
