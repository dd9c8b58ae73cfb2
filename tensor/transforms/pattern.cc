#include "tensor/transforms/pattern.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace sinter {

Pattern Pattern::transposed() const {
  Pattern turned{rows(), std::vector<std::int64_t>(columns + 1), std::vector<std::int64_t>(entries.size())};
  for (const std::int64_t column : entries) ++turned.offsets[column + 1];
  std::partial_sum(turned.offsets.begin(), turned.offsets.end(), turned.offsets.begin());
  std::vector<std::int64_t> next = turned.offsets;
  for (std::int64_t i = 0; i < rows(); ++i) {
    for (const std::int64_t column : row(i)) turned.entries[next[column]++] = i;
  }
  return turned;
}

Pattern Pattern::symmetrized() const {
  const Pattern turned = transposed();
  Pattern both{.columns = columns};
  for (std::int64_t i = 0; i < rows(); ++i) {
    std::ranges::set_union(row(i), turned.row(i), std::back_inserter(both.entries));
    both.end_row();
  }
  return both;
}

}  // namespace sinter
