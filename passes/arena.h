// Packing buffers into one block of memory as they come and go.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace sinter {

/// Hands out offsets, aligned to `kBufferAlignment`, from the smallest gap that fits. The block grows when none does.
class ArenaLayout {
 public:
  /// `bytes` must be positive.
  [[nodiscard]] std::int64_t allocate(std::int64_t bytes);
  /// Gives back what `allocate(bytes)` returned.
  void release(std::int64_t offset, std::int64_t bytes);

  /// The size that the block would need after `allocate(bytes)`.
  [[nodiscard]] std::int64_t bytes_with(std::int64_t bytes) const;
  /// The size that the block has needed so far.
  [[nodiscard]] std::int64_t bytes() const { return peak_; }

 private:
  using Gaps = std::map<std::int64_t, std::int64_t>;

  void add_gap(std::int64_t offset, std::int64_t size);
  void remove_gap(Gaps::iterator gap);

  /// The gaps below `top_`, as offset to size and as (size, offset). No two touch, and none touches `top_`.
  Gaps gaps_;
  std::set<std::pair<std::int64_t, std::int64_t>> gaps_by_size_;
  std::int64_t top_ = 0;
  std::int64_t peak_ = 0;
};

}  // namespace sinter
