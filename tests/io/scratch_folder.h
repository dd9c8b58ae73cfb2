// A folder of its own for each test of a file format, and the files that other libraries wrote.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "sinter/tensor.h"

namespace sinter::test {

/// A file of tests/io/data. A copy of the tree, run from its root, has its own.
inline std::filesystem::path reference_file(const std::string& name) {
  const std::filesystem::path relative = "tests/io/data/" + name;
  return std::filesystem::exists(relative) ? relative : SINTER_SOURCE_DIR / relative;
}

inline std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline std::vector<std::byte> bytes_of(const Tensor& x) {
  std::vector<std::byte> bytes(x.size() * item_size(x.dtype()));
  x.read(x.dtype(), bytes);
  return bytes;
}

/// Gives a test an empty `folder`, and a `path` in it.
class ScratchFolder : public testing::Test {
 protected:
  explicit ScratchFolder(const std::string& file_name) {
    std::string pattern = std::filesystem::temp_directory_path() / "sinter-io-XXXXXX";
    folder = mkdtemp(pattern.data());
    path = folder / file_name;
  }
  ~ScratchFolder() override { std::filesystem::remove_all(folder); }

  void write(const std::string& contents) const { std::ofstream(path, std::ios::binary) << contents; }
  [[nodiscard]] std::string contents() const { return contents_of(path); }
  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  std::filesystem::path folder;
  std::filesystem::path path;
};

}  // namespace sinter::test
