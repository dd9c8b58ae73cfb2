// Where the files that come with Sinter's source are, and the models that scripts/fetch-model puts beside them.
#pragma once

#include <cstdlib>
#include <filesystem>

namespace common {

/// What the environment variable `variable` says, if one is named and set. Otherwise `relative` under the working
/// folder if it is there, since a copy of the tree has its own, or else under the tree that this program was built
/// from.
inline std::filesystem::path find_in_tree(const std::filesystem::path& relative, const char* variable = nullptr) {
  const char* chosen = variable == nullptr ? nullptr : std::getenv(variable);
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return std::filesystem::exists(relative) ? relative : SINTER_SOURCE_DIR / relative;
}

}  // namespace common
