#include "cli/outputs.h"

#include <algorithm>
#include <iostream>
#include <set>
#include <stdexcept>
#include <string>

#include "cli/inputs.h"
#include "cli/printable.h"
#include "cli/progress.h"
#include "sinter/npy.h"

namespace sinter::cli {
namespace {

namespace fs = std::filesystem;

// A file's name has 255 bytes at most, which must also hold a number, ".npy" and the ending of a temporary file.
constexpr std::size_t kMostStemBytes = 200;

// One part of a path, which is neither hidden nor holds anything unprintable.
std::string safe_stem(std::string_view name) {
  std::string stem;
  while (!name.empty()) {
    const std::size_t length = printable_length(name);
    const std::size_t taken = std::max<std::size_t>(length, 1);
    if (stem.size() + taken > kMostStemBytes) break;
    const bool is_safe = length > 0 && name[0] != '/' && name[0] != '\\' && (name[0] != '.' || !stem.empty());
    stem += is_safe ? name.substr(0, length) : "_";
    name.remove_prefix(taken);
  }
  return stem.empty() ? "output" : stem;
}

// Names that are safe as they are choose first, so that no altered one takes their files.
std::vector<std::string> distinct_stems(const std::vector<Port>& ports) {
  std::vector<std::string> stems(ports.size());
  std::set<std::string> taken;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (safe_stem(ports[i].name) == ports[i].name && taken.insert(ports[i].name).second) stems[i] = ports[i].name;
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (!stems[i].empty()) continue;
    const std::string base = stems[i] = safe_stem(ports[i].name);
    for (int number = 2; !taken.insert(stems[i]).second; ++number) stems[i] = base + "-" + std::to_string(number);
  }
  return stems;
}

// `save_npy` would follow a link, perhaps out of the folder. And where case is ignored, two names can be one file.
void clear_the_way(const fs::path& path, const std::vector<fs::path>& written) {
  if (fs::is_symlink(path)) fs::remove(path);
  if (!fs::exists(path)) return;
  for (const fs::path& earlier : written) {
    if (!fs::equivalent(path, earlier)) continue;
    throw std::runtime_error("'" + path.string() + "' and '" + earlier.string() + "' are one file in this folder");
  }
}

}  // namespace

void write_outputs(const fs::path& folder, const std::vector<Port>& ports, const std::vector<Tensor>& outputs) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw std::runtime_error("cannot make the folder '" + folder.string() + "': " + error.message());

  const std::vector<std::string> stems = distinct_stems(ports);
  std::vector<fs::path> written;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const fs::path path = folder / (stems[i] + ".npy");
    clear_the_way(path, written);
    if (output.dtype() == bf16) note(in_quotes(ports[i].name) + " is written as f32, since NumPy has no bf16");
    save_npy(path, output.dtype() == bf16 ? converted(output, f32, Device::cpu()) : output);
    written.push_back(path);
    std::cout << printable(to_string(fixed_port(ports[i].name, output.dtype(), output.shape())) + " -> " +
                           path.string())
              << '\n';
  }
}

}  // namespace sinter::cli
