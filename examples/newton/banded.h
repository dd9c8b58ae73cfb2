// Solving a symmetric system whose entries lie near the diagonal, on the host.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sinter/sparse.h"

namespace newton {

class BandedMatrix {
 public:
  /// Reads the lower triangle.
  explicit BandedMatrix(const sinter::Csr& matrix);

  /// The x for which (A + shift I) x = b, by Cholesky's method. Empty unless that matrix is positive definite.
  [[nodiscard]] std::optional<std::vector<double>> solve(std::vector<double> b, double shift) const;

 private:
  [[nodiscard]] std::int64_t place(std::int64_t row, std::int64_t column) const {
    return (row * (reach_ + 1)) + row - column;
  }

  std::int64_t size_;
  /// How far from the diagonal an entry can be.
  std::int64_t reach_ = 0;
  std::vector<double> entries_;
};

}  // namespace newton
