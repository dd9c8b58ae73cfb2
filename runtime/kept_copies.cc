#include "runtime/kept_copies.h"

#include <algorithm>
#include <utility>

namespace sinter {

const KeptCopy* KeptCopies::find(const Bytes& key) {
  const auto copy = std::ranges::find(copies_, key, &KeptCopy::key);
  if (copy == copies_.end()) return nullptr;
  if (copy->maker != nullptr && copy->maker->settled()) {
    if (copy->maker->failure_of_all() != nullptr) return nullptr;
    copy->maker = nullptr;
  }
  return &*copy;
}

void KeptCopies::add(KeptCopy copy) {
  std::erase_if(copies_, [&](const KeptCopy& other) { return other.key == copy.key; });
  copies_.push_back(std::move(copy));
}

}  // namespace sinter
