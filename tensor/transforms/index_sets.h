// Sets of indices that are shared, so that an array of them takes four bytes an element.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "sinter/small_vector.h"

namespace sinter {

class IndexSets {
 public:
  /// Equal sets have one id.
  using Id = std::uint32_t;
  static constexpr Id kEmpty = 0;

  IndexSets() { intern({}); }

  Id single(std::uint32_t index) { return intern(std::span(&index, 1)); }
  /// The union. It uses `ids` as scratch space.
  Id unite(std::vector<Id>& ids);
  Id unite(Id a, Id b);

  /// In ascending order.
  [[nodiscard]] std::span<const std::uint32_t> operator[](Id id) const { return sets_[id]; }

 private:
  Id intern(std::span<const std::uint32_t> indices);

  std::deque<SmallVector<std::uint32_t, 4>> sets_;
  absl::flat_hash_map<absl::Span<const std::uint32_t>, Id> ids_;
  /// Unions of two large sets, which a broadcast asks for again and again.
  absl::flat_hash_map<std::pair<Id, Id>, Id> unions_;
  std::vector<Id> pair_;
  std::vector<std::uint32_t> merged_;
};

}  // namespace sinter
