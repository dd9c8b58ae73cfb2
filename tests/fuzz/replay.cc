// Stands in for libFuzzer: `fuzz_parsers FOLDER [COUNT]` gives the target each file, which it must take, and then COUNT
// damaged copies of it, which are the same in every run.
#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <set>

#include "tests/fuzz/targets.h"

namespace {

namespace fs = std::filesystem;

constexpr int kDefaultCount = 300;

void damage(std::string& bytes, std::mt19937_64& random) {
  constexpr std::array<std::uint64_t, 8> kEdges = {0, 1, 0x7f, 0xff, 0x7fff'ffff, 1ULL << 32, 1ULL << 62, ~0ULL};
  const std::size_t at = random() % bytes.size();
  const std::size_t length = std::min<std::size_t>(1 << (random() % 4), bytes.size() - at);
  const std::uint64_t kind = random() % 16;
  if (kind == 0) {
    bytes.resize(at);
  } else if (kind < 3) {
    bytes.replace(at, length, bytes.substr(random() % (bytes.size() - length + 1), length));
  } else if (kind < 7) {
    bytes.replace(at, length, reinterpret_cast<const char*>(&kEdges[random() % kEdges.size()]), length);
  } else {
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc < 2 || argc > 3) {
    std::cerr << "usage: SINTER_FUZZ_TARGET=NAME fuzz_parsers FOLDER [COUNT]\n";
    return 2;
  }
  const int count = argc == 3 ? std::stoi(argv[2]) : kDefaultCount;
  const std::set<fs::path> seeds(fs::directory_iterator(argv[1]), {});
  std::mt19937_64 random(count);
  bool takes_seeds = true;
  std::size_t refused = 0;
  for (const fs::path& path : seeds) {
    std::ifstream file(path, std::ios::binary);
    const std::string seed(std::istreambuf_iterator<char>(file), {});
    const std::string refusal = sinter::fuzz::refusal_of(seed);
    std::cout << path.filename().string() << (refusal.empty() ? "" : " is refused: ") << refusal << '\n' << std::flush;
    takes_seeds &= refusal.empty();
    for (int copy = 0; copy < count; ++copy) {
      std::string bytes = seed;
      for (int left = 1 + (copy % 3); left > 0 && !bytes.empty(); --left) damage(bytes, random);
      refused += sinter::fuzz::refusal_of(bytes).empty() ? 0 : 1;
    }
  }
  std::cout << refused << " of " << seeds.size() * count << " damaged copies were refused\n";
  return takes_seeds && refused > 0 ? 0 : 1;
}
