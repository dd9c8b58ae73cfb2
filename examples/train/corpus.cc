#include "examples/train/corpus.h"

#include <random>
#include <set>
#include <stdexcept>
#include <vector>

#include "examples/common/text.h"
#include "sinter/creation.h"

namespace train {

namespace fs = std::filesystem;

std::string read_corpus(const fs::path& path) {
  if (!fs::is_directory(path)) return common::read_text(path);
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const fs::path extension = entry.path().extension();
    if (entry.is_regular_file() && (extension == ".md" || extension == ".txt")) files.insert(entry.path());
  }
  if (files.empty()) throw std::runtime_error("the folder " + path.string() + " has no .md or .txt file");
  std::string text;
  for (const fs::path& file : files) text += common::read_text(file);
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
