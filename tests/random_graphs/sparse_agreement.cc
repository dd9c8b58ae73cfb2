#include "tests/random_graphs/sparse_agreement.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "sinter/sinter.h"
#include "tests/support/reference.h"

namespace sinter::test {
namespace {

// A batch of the tensors like `x` that have a single 1.
Tensor basis_of(const Tensor& x) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), x.size());
  return reshape(eye(x.size(), x.size(), 0, x.dtype()), shape);
}

// The Jacobian, as the shape of `x` and then that of the result.
Tensor by_columns(const TensorFunction& function, const Tensor& x) {
  return vmap([&](const Tensor& direction) { return jvp(function, x, direction).second; })(basis_of(x));
}

// The same with the shape of the result first.
Tensor by_rows(const TensorFunction& function, const Tensor& x) {
  const auto both = vjp(function, x);
  return vmap([&](const Tensor& cotangent) { return both.second(cotangent); })(basis_of(both.first));
}

std::vector<std::optional<long double>> entries_of(const Csr& matrix) {
  const Values offsets = values_of(matrix.row_offsets);
  const Values columns = values_of(matrix.column_indices);
  const Values values = values_of(matrix.values);
  std::vector<std::optional<long double>> entries(matrix.rows * matrix.columns);
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (auto k = static_cast<std::size_t>(offsets[row]); k < offsets[row + 1]; ++k) {
      entries.at((row * matrix.columns) + static_cast<std::int64_t>(columns[k])) = values[k];
    }
  }
  return entries;
}

// A sweep goes by columns or by rows, and a Hessian's entry may be its mirror image's. Each way rounds differently.
testing::AssertionResult is_jacobian(const Csr& matrix, const TensorFunction& function, const Tensor& x,
                                     bool may_mirror) {
  const Tensor result = function(x);
  if (matrix.rows != result.size() || matrix.columns != x.size()) return testing::AssertionFailure() << "another size";
  const auto entries = entries_of(matrix);
  if (entries.empty()) return testing::AssertionSuccess();
  const Tensor turned = reshape(by_columns(function, x), {matrix.columns, matrix.rows});
  std::vector<Tensor> ways{matrix_transpose(turned), reshape(by_rows(function, x), {matrix.rows, matrix.columns})};
  if (may_mirror) ways.push_back(turned);
  for (Tensor& way : ways) way = astype(way, result.dtype());
  const conformance::Expectation expected(ways);
  std::vector<Values> dense;
  // An entry that is not finite spoils the others of its colour.
  bool is_finite = true;
  for (std::size_t way = 0; way < ways.size(); ++way) {
    dense.push_back(expected.values(way));
    is_finite &= std::ranges::all_of(dense[way], [](long double value) { return std::isfinite(value); });
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    bool is_right = entries[i] ? !is_finite : dense[0][i] == 0 || std::isnan(dense[0][i]);
    for (std::size_t way = 0; entries[i] && way < ways.size(); ++way) {
      const double tolerance = expected.tolerances(way)[i];
      is_right |= *entries[i] == dense[way][i] || conformance::is_within(*entries[i], dense[way][i], tolerance);
    }
    if (is_right) continue;
    return testing::AssertionFailure() << "(" << i / matrix.columns << ", " << i % matrix.columns << ") is "
                                       << testing::PrintToString(entries[i]) << ", not " << dense[0][i];
  }
  return testing::AssertionSuccess();
}

}  // namespace

testing::AssertionResult sparse_jacobian_agrees(const TensorFunction& function, const Tensor& x) {
  return is_jacobian(sparse_jacobian(function, x)(x), function, x, false);
}

testing::AssertionResult sparse_hessian_agrees(const TensorFunction& function, const Tensor& x) {
  return is_jacobian(sparse_hessian(function, x)(x), grad(function), x, true);
}

}  // namespace sinter::test
