#include "examples/newton/banded.h"

#include <algorithm>
#include <cmath>

namespace newton {

BandedMatrix::BandedMatrix(const sinter::Csr& matrix) : size_(matrix.rows) {
  const auto offsets = matrix.row_offsets.to_vector<std::int64_t>();
  const auto columns = matrix.column_indices.to_vector<std::int64_t>();
  const auto values = matrix.values.to_vector<double>();
  for (std::int64_t row = 0; row < size_; ++row) {
    if (offsets[row] < offsets[row + 1]) reach_ = std::max(reach_, row - columns[offsets[row]]);
  }
  entries_.resize(size_ * (reach_ + 1));
  for (std::int64_t row = 0; row < size_; ++row) {
    for (std::int64_t k = offsets[row]; k < offsets[row + 1] && columns[k] <= row; ++k) {
      entries_[place(row, columns[k])] = values[k];
    }
  }
}

std::optional<std::vector<double>> BandedMatrix::solve(std::vector<double> b, double shift) const {
  std::vector<double> factor = entries_;
  for (std::int64_t i = 0; i < size_; ++i) {
    const std::int64_t first = std::max<std::int64_t>(0, i - reach_);
    double pivot = factor[place(i, i)] + shift;
    for (std::int64_t j = first; j < i; ++j) {
      double& entry = factor[place(i, j)];
      for (std::int64_t k = first; k < j; ++k) entry -= factor[place(i, k)] * factor[place(j, k)];
      entry /= factor[place(j, j)];
      pivot -= entry * entry;
      b[i] -= entry * b[j];
    }
    if (std::isnan(pivot) || pivot <= 0) return std::nullopt;
    factor[place(i, i)] = std::sqrt(pivot);
    b[i] /= factor[place(i, i)];
  }
  for (std::int64_t i = size_; i-- > 0;) {
    b[i] /= factor[place(i, i)];
    for (std::int64_t j = std::max<std::int64_t>(0, i - reach_); j < i; ++j) b[j] -= factor[place(i, j)] * b[i];
  }
  return b;
}

}  // namespace newton
