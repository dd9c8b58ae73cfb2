#include "runtime/check_words.h"

namespace sinter {
namespace {

constexpr std::size_t kWordsPerAllocation = 1024;  // One page, the least that a driver maps.

}  // namespace

MappedMemory CheckWords::acquire() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) {
    const MappedMemory page = backend_->allocate_mapped(kWordsPerAllocation * sizeof(std::uint32_t));
    for (std::size_t i = 0; i < kWordsPerAllocation; ++i) {
      free_.push_back({static_cast<std::uint32_t*>(page.host) + i, {page.device.value + i * sizeof(std::uint32_t)}});
    }
  }
  const MappedMemory word = free_.back();
  free_.pop_back();
  *static_cast<std::uint32_t*>(word.host) = 0;
  return word;
}

bool CheckWords::release(MappedMemory word) {
  const bool was_set = *static_cast<const std::uint32_t*>(word.host) != 0;
  const std::lock_guard lock(mutex_);
  free_.push_back(word);
  return was_set;
}

}  // namespace sinter
