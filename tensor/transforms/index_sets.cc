#include "tensor/transforms/index_sets.h"

#include <algorithm>

namespace sinter {
namespace {

// Merging a smaller set costs about as much as looking the union up.
constexpr std::size_t kLeastRemembered = 8;

template <typename T>
void sort_without_repeats(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace

IndexSets::Id IndexSets::unite(std::vector<Id>& ids) {
  sort_without_repeats(ids);
  if (ids.empty()) return kEmpty;
  const Id largest = std::ranges::max(ids, {}, [&](Id id) { return sets_[id].size(); });
  const std::span<const std::uint32_t> known = sets_[largest];
  merged_.clear();
  for (const Id id : ids) {
    if (id == largest) continue;
    for (const std::uint32_t index : sets_[id]) {
      if (!std::ranges::binary_search(known, index)) merged_.push_back(index);
    }
  }
  if (merged_.empty()) return largest;
  sort_without_repeats(merged_);
  std::vector<std::uint32_t> all(merged_.size() + known.size());
  std::ranges::merge(merged_, known, all.begin());
  return intern(all);
}

IndexSets::Id IndexSets::unite(Id a, Id b) {
  if (a == b || a == kEmpty || b == kEmpty) return std::max(a, b);
  pair_ = {a, b};
  if (std::min(sets_[a].size(), sets_[b].size()) < kLeastRemembered) return unite(pair_);
  const auto [known, is_new] = unions_.try_emplace(std::minmax(a, b), kEmpty);
  if (is_new) known->second = unite(pair_);
  return known->second;
}

IndexSets::Id IndexSets::intern(std::span<const std::uint32_t> indices) {
  if (const auto known = ids_.find(absl::MakeConstSpan(indices)); known != ids_.end()) return known->second;
  const auto id = static_cast<Id>(sets_.size());
  ids_.emplace(absl::MakeConstSpan(sets_.emplace_back(indices.begin(), indices.end())), id);
  return id;
}

}  // namespace sinter
