#include "passes/arena.h"

#include <algorithm>
#include <iterator>

#include "runtime/alignment.h"
#include "runtime/backend.h"

namespace sinter {
namespace {

std::int64_t aligned(std::int64_t bytes) { return static_cast<std::int64_t>(align_to(bytes, kBufferAlignment)); }

}  // namespace

std::int64_t ArenaLayout::allocate(std::int64_t bytes) {
  const std::int64_t size = aligned(bytes);
  const auto fit = gaps_by_size_.lower_bound({size, 0});
  if (fit == gaps_by_size_.end()) {
    top_ += size;
    peak_ = std::max(peak_, top_);
    return top_ - size;
  }
  const auto [room, offset] = *fit;
  remove_gap(gaps_.find(offset));
  if (room > size) add_gap(offset + size, room - size);
  return offset;
}

void ArenaLayout::release(std::int64_t offset, std::int64_t bytes) {
  std::int64_t end = offset + aligned(bytes);
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    remove_gap(after);
  }
  if (const auto next = gaps_.lower_bound(offset); next != gaps_.begin()) {
    if (const auto before = std::prev(next); before->first + before->second == offset) {
      offset = before->first;
      remove_gap(before);
    }
  }
  if (end == top_) {
    top_ = offset;
  } else {
    add_gap(offset, end - offset);
  }
}

std::int64_t ArenaLayout::bytes_with(std::int64_t bytes) const {
  const std::int64_t size = aligned(bytes);
  return gaps_by_size_.lower_bound({size, 0}) != gaps_by_size_.end() ? peak_ : std::max(peak_, top_ + size);
}

void ArenaLayout::add_gap(std::int64_t offset, std::int64_t size) {
  gaps_.emplace(offset, size);
  gaps_by_size_.emplace(size, offset);
}

void ArenaLayout::remove_gap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace sinter
