// Batched derivatives, Taylor series and sparse matrices on the device, against closed forms.
#include <cmath>

#include "tests/tensor/transforms/cases.h"

namespace sinter::test {
namespace {

double tolerance() { return widest_float() == f64 ? 1e-13 : 1e-5; }

Tensor head(const Tensor& x) { return slice(x, 0, 0, -1); }
Tensor tail(const Tensor& x) { return slice(x, 0, 1, {}); }
Tensor rosenbrock(const Tensor& x) { return sum((100 * square(tail(x) - square(head(x)))) + square(1 - head(x))); }

Values series_at(double x, const std::function<Tensor(const Tensor&)>& function, int count) {
  return values_of(stack(taylor(function, full({}, x, widest_float()), ones({}, widest_float()), count)));
}

TEST(Taylor, MatchesKnownSeries) {
  const auto near = [](const Values& a, const Values& b) { return are_near(a, b, tolerance()); };
  EXPECT_TRUE(near(
      series_at(0, [](const Tensor& x) { return exp(sin(x)); }, 7), {1, 1, 0.5, 0, -0.125, -1.0L / 15, -1.0L / 240}));
  EXPECT_TRUE(
      near(series_at(0, [](const Tensor& x) { return tan(x); }, 8), {0, 1, 0, 1.0L / 3, 0, 2.0L / 15, 0, 17.0L / 315}));
  EXPECT_TRUE(near(series_at(1, [](const Tensor& x) { return log(x); }, 5), {0, 1, -0.5, 1.0L / 3, -0.25}));
  EXPECT_TRUE(near(series_at(0, [](const Tensor& x) { return pow(x, 3) + pow(x, 5); }, 7), {0, 0, 0, 1, 0, 1, 0}));
  EXPECT_TRUE(near(
      series_at(0, [](const Tensor& x) { return 1 / (1 - x - (x * x)); }, 10), {1, 1, 2, 3, 5, 8, 13, 21, 34, 55}));
}

TEST(Taylor, RecordsFarFewerOpsThanNestingWould) {
  const auto ops_for = [](int count) {
    const List terms = taylor([](const Tensor& x) { return tanh(exp(x)); }, zeros({}), ones({}), count);
    return snapshot(terms).graph.nodes.size();
  };
  EXPECT_LT(ops_for(16), 10 * ops_for(8));
}

TEST(SmallFunctions, TakeOneKernelAtManyPoints) {
  const auto dense = [](const Tensor& x) { return log1p(sum(square(x))) * sum(sin(x) * roll(x, 1)); };
  const Tensor points = random_tensor({1000, 16}, f32, 1);
  const Tensor directions = random_tensor({1000, 16}, f32, 2);
  for (const std::function<Tensor(const Tensor&)>& f : {std::function(rosenbrock), std::function(dense)}) {
    const auto [values, gradients] = vmap(value_and_grad(f))(points);
    EXPECT_EQ(kernels_for({values, gradients}), 1);
    EXPECT_EQ(kernels_for({vmap([&](const Tensor& x, const Tensor& v) { return hvp(f, x, v); })(points, directions)}),
              1);
    EXPECT_EQ(
        kernels_for(vmap([&](const Tensor& x, const Tensor& v) { return taylor(f, x, v, 5); })(points, directions)), 1);
  }
}

TEST(SparseJacobian, OfATridiagonalSystemTakesThreeColoursAtAnySize) {
  const auto residual = [](const Tensor& u, const Tensor& rate) {
    return pad(head(u), 0, 1, 0) - (rate * square(u)) + (3 * pad(tail(u), 0, 0, 1));
  };
  for (const std::int64_t size : {3, 64, 100'001}) {
    const Tensor u = random_tensor({size}, widest_float(), 1);
    const SparseDerivative jacobian = sparse_jacobian(residual, u, zeros({}, u.dtype()));
    EXPECT_EQ(jacobian.colors(), 3);
    const Values at = values_of(u);
    Values offsets = {0};
    Values columns;
    Values entries;
    for (std::int64_t i = 0; i < size; ++i) {
      for (std::int64_t j = std::max<std::int64_t>(i - 1, 0); j < std::min(i + 2, size); ++j) {
        columns.push_back(j);
        entries.push_back(j == i ? -4 * at[i] : 2 + j - i);
      }
      offsets.push_back(columns.size());
    }
    const Csr matrix = jacobian(u, full({}, 2, u.dtype()));
    EXPECT_EQ(values_of(matrix.row_offsets), offsets);
    EXPECT_EQ(values_of(matrix.column_indices), columns);
    EXPECT_TRUE(are_near(values_of(matrix.values), entries, tolerance()));
  }
}

TEST(SparseJacobian, GoesByRowsWhereThatTakesFewerColoursAndSeesCapturedZeros) {
  const Tensor x = tensor_of({1, 2, 3, 4, 5, 6}, f32);
  const SparseDerivative wide = sparse_jacobian([](const Tensor& y) { return sum(square(reshape(y, {2, 3})), 1); }, x);
  EXPECT_EQ(wide.colors(), 1);
  EXPECT_EQ(values_of(wide(x).values), (Values{2, 4, 6, 8, 10, 12}));

  const Tensor band = eye(6) + (2 * eye(6, 6, 1));
  const SparseDerivative banded = sparse_jacobian([&](const Tensor& y) { return matmul(band, y); }, x);
  EXPECT_EQ(banded.colors(), 2);
  EXPECT_EQ(values_of(banded(x).values), (Values{1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1}));

  const Csr nothing = sparse_jacobian([](const Tensor& y) { return floor(y); }, x)(x);
  EXPECT_EQ(nothing.values.size(), 0);
  EXPECT_EQ(values_of(nothing.row_offsets), Values(7, 0));
}

TEST(SparseHessian, OfRosenbrocksFunctionMatchesItsClosedForm) {
  constexpr std::int64_t kSize = 1000;
  int calls = 0;
  const auto counted = [&](const Tensor& x) {
    ++calls;
    return rosenbrock(x);
  };
  const SparseDerivative hessian = sparse_hessian(counted, zeros({kSize}, widest_float()));
  EXPECT_EQ(hessian.colors(), 3);
  for (const std::uint64_t seed : {1, 2}) {
    const Tensor point = random_tensor({kSize}, widest_float(), seed);
    const Values x = values_of(point);
    Values expected;
    for (std::int64_t i = 0; i < kSize; ++i) {
      if (i > 0) expected.push_back(-400 * x[i - 1]);
      expected.push_back((i > 0 ? 200 : 0) + (i + 1 < kSize ? (1200 * x[i] * x[i]) - (400 * x[i + 1]) + 2 : 0));
      if (i + 1 < kSize) expected.push_back(-400 * x[i]);
    }
    EXPECT_TRUE(are_near(values_of(hessian(point).values), expected, tolerance()));
  }
  EXPECT_EQ(calls, 1);
}

TEST(SparseHessian, WithOneFullRowAndColumnTakesTwoColours) {
  const auto arrow = [](const Tensor& x) { return sum(slice(x, 0, -1, {}) * square(head(x))); };
  const Tensor x = tensor_of({1, 2, 3, 4}, f32);
  EXPECT_EQ(values_of(sparse_hessian(arrow, x)(x).values), (Values{8, 2, 8, 4, 8, 6, 2, 4, 6}));
  EXPECT_EQ(sparse_hessian(arrow, zeros({50'000})).colors(), 2);
}

}  // namespace
}  // namespace sinter::test
