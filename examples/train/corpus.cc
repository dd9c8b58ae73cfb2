#include "examples/train/corpus.h"

#include <cerrno>
#include <fstream>
#include <iterator>
#include <random>
#include <set>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "sinter/creation.h"

namespace train {
namespace {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

std::string read_text(const fs::path& path) {
  if (!fs::is_directory(path)) return read_file(path);
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const fs::path extension = entry.path().extension();
    if (entry.is_regular_file() && (extension == ".md" || extension == ".txt")) files.insert(entry.path());
  }
  if (files.empty()) throw std::runtime_error("the folder " + path.string() + " has no .md or .txt file");
  std::string text;
  for (const fs::path& file : files) text += read_file(file);
  return text;
}

sinter::Tensor draw_batch(const std::string& text, std::int64_t count, std::int64_t length, std::uint64_t seed,
                          std::int64_t step) {
  std::seed_seq sequence{seed, seed >> 32U, static_cast<std::uint64_t>(step)};
  std::mt19937_64 generator(sequence);
  std::vector<std::int32_t> ids;
  for (std::int64_t row = 0; row < count; ++row) {
    const std::size_t first = generator() % (text.size() - length + 1);
    for (const char byte : std::string_view(text).substr(first, length))
      ids.push_back(static_cast<unsigned char>(byte));
  }
  return sinter::tensor(ids, {count, length});
}

}  // namespace train
