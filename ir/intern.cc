#include "ir/intern.h"

#include <mutex>
#include <set>
#include <string>

namespace sinter {

std::string_view intern(std::string_view text) {
  static constinit std::mutex mutex;
  static auto* const texts = new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  const auto found = texts->find(text);
  return found != texts->end() ? *found : *texts->emplace(text).first;
}

}  // namespace sinter
