// Times the host's own work on the default device: sinter-host-bench [SECTION...]
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/host_calls.h"
#include "bench/host_saved.h"
#include "bench/host_start.h"
#include "sinter/settings.h"

namespace bench {
namespace {

namespace st = sinter;

// In the order in which they run. The first two must precede any use of a device.
constexpr std::pair<std::string_view, void (*)()> kSections[] = {
    {"start", starting},    {"saved", saved_resnet}, {"record", recording},      {"launch", launching},
    {"compile", replaying}, {"resnet", resnet},      {"batch", new_batch_sizes}, {"scale", scaling},
};

// An empty disk cache, for as long as it lives.
class FreshCache {
 public:
  FreshCache() {
    if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make the folder " + folder_);
    st::set_cache_dir(folder_);
  }
  ~FreshCache() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  FreshCache(const FreshCache&) = delete;
  FreshCache& operator=(const FreshCache&) = delete;

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "sinter-host-bench-XXXXXX";
};

// Kernels on the CPU get one thread, so that they do not take the host's core from it.
void open_device() {
  st::set_limits({.threads = 1});
  st::properties(st::default_device());
  st::set_limits({});
}

void run(const std::vector<std::string_view>& wanted) {
  for (const std::string_view name : wanted) {
    if (std::ranges::any_of(kSections, [&](const auto& section) { return section.first == name; })) continue;
    std::string message = "there is no section " + std::string(name) + "; there are";
    for (const auto& section : kSections) message.append(" ").append(section.first);
    throw std::invalid_argument(message);
  }
  const FreshCache cache;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // Some lines take many seconds.
  for (const auto& [name, section] : kSections) {
    if (section != starting && section != saved_resnet) open_device();
    if (wanted.empty() || std::ranges::count(wanted, name) > 0) section();
  }
  std::cout << "On " << st::properties(st::default_device()).name << '\n';
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { bench::run({argv + 1, argv + argc}); } catch (const std::exception& error) {
  std::cerr << "sinter-host-bench: " << error.what() << '\n';
  return EXIT_FAILURE;
}
