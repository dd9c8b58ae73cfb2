// Which entries of a matrix may be other than zero.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sinter {

/// In compressed sparse row form, with ascending columns in each row.
struct Pattern {
  [[nodiscard]] std::int64_t rows() const { return std::ssize(offsets) - 1; }
  [[nodiscard]] std::span<const std::int64_t> row(std::int64_t i) const {
    return {entries.begin() + offsets[i], entries.begin() + offsets[i + 1]};
  }
  /// Makes a row of the entries that have been added since the last one.
  void end_row() { offsets.push_back(std::ssize(entries)); }

  [[nodiscard]] Pattern transposed() const;
  /// The entries of a square pattern and of its transpose.
  [[nodiscard]] Pattern symmetrized() const;

  std::int64_t columns = 0;
  std::vector<std::int64_t> offsets = {0};
  /// The column of each.
  std::vector<std::int64_t> entries;
};

}  // namespace sinter
