// The bookkeeping of the unused parts of one block of memory.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace sinter::vulkan {

/// Disjoint ranges of addresses. Neighbours are merged, and requests take the lowest range that fits.
class FreeRanges {
 public:
  /// The start of `bytes` addresses that are no longer free, or nothing if no range is long enough.
  std::optional<std::uint64_t> take(std::uint64_t bytes) {
    // Ranges are keyed by their end, which taking from the front leaves alone.
    for (auto range = starts_by_end_.begin(); range != starts_by_end_.end(); ++range) {
      const auto [end, start] = *range;
      if (end - start < bytes) continue;
      range->second += bytes;
      if (range->second == end) starts_by_end_.erase(range);
      return start;
    }
    return std::nullopt;
  }

  /// Adds a range that overlaps no free one, and returns the length of the free range that now holds it.
  std::uint64_t give(std::uint64_t start, std::uint64_t bytes) {
    std::uint64_t end = start + bytes;
    if (const auto before = starts_by_end_.extract(start)) start = before.mapped();
    const auto after = starts_by_end_.upper_bound(end);
    if (after != starts_by_end_.end() && after->second == end) end = after->first;
    starts_by_end_[end] = start;
    return end - start;
  }

 private:
  std::map<std::uint64_t, std::uint64_t> starts_by_end_;
};

}  // namespace sinter::vulkan
