// Changing the process's settings for the length of a test.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "sinter/error.h"
#include "sinter/settings.h"

namespace sinter::test {

/// Sets the limits while it lives.
class ScopedLimits {
 public:
  explicit ScopedLimits(const Limits& scoped) { set_limits(scoped); }
  ~ScopedLimits() { set_limits(previous_); }
  ScopedLimits(const ScopedLimits&) = delete;
  ScopedLimits& operator=(const ScopedLimits&) = delete;

 private:
  Limits previous_ = limits();
};

/// A new private folder, which is the cache folder while this lives.
class ScopedCacheDir {
 public:
  ScopedCacheDir() {
    std::string name = std::filesystem::temp_directory_path() / "sinter-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw Error(ErrorCode::kIo, "cannot make " + name);
    path_ = name;
    set_cache_dir(name);
  }
  ~ScopedCacheDir() {
    set_cache_dir(previous_);
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScopedCacheDir(const ScopedCacheDir&) = delete;
  ScopedCacheDir& operator=(const ScopedCacheDir&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::vector<std::filesystem::path> files() const {
    return {std::filesystem::directory_iterator(path_), std::filesystem::directory_iterator()};
  }

 private:
  std::string previous_ = cache_dir();
  std::filesystem::path path_;
};

}  // namespace sinter::test
