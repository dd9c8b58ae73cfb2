#include "bench/derivatives.h"

#include <array>
#include <cmath>
#include <numbers>

#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;
using st::Tensor;

constexpr std::int64_t kPoints = 1'000'000;
constexpr std::size_t kVariables = 16;
constexpr int kCoefficients = 5;

// A valley that couples neighbours, and a term that couples them all.
Tensor valley(const Tensor& x) {
  const Tensor gap = st::slice(x, 0, 1, {}) - st::square(st::slice(x, 0, 0, -1));
  return st::sum(st::square(gap)) + st::exp(st::mean(st::sin(x)));
}

Tensors gradient(const Tensors& in) { return {st::vmap(st::grad(valley))(in[0])}; }

Tensors hessian_product(const Tensors& in) {
  return {st::vmap([](const Tensor& x, const Tensor& v) { return st::hvp(valley, x, v); })(in[0], in[1])};
}

Tensors series(const Tensors& in) {
  return st::vmap([](const Tensor& x, const Tensor& v) { return st::taylor(valley, x, v, kCoefficients); })(in[0],
                                                                                                            in[1]);
}

double mean(const Values& x) { return x.sum() / kVariables; }

// `x[1:] - head[:-1]`, and a zero.
Values gap_of(const Values& x, const Values& head) {
  Values gap = x.shift(1) - head;
  gap[kVariables - 1] = 0;
  return gap;
}

void verify_gradient(Check& check) {
  for (const std::int64_t point : sample(check.input(0).rows())) {
    const Values x = check.input(0).row(point);
    const Values gap = gap_of(x, x * x);
    const double factor = std::exp(mean(std::sin(x))) / kVariables;
    check.expect_row(0, point, (2.0 * gap.shift(-1)) - (4.0 * x * gap) + (factor * std::cos(x)));
  }
}

void verify_hessian_product(Check& check) {
  for (const std::int64_t point : sample(check.input(0).rows())) {
    const Values x = check.input(0).row(point);
    const Values v = check.input(1).row(point);
    const Values change = gap_of(v, 2.0 * x * v);
    const Values coupled = (mean(std::cos(x) * v) * std::cos(x)) - (std::sin(x) * v);
    const double factor = std::exp(mean(std::sin(x))) / kVariables;
    check.expect_row(0, point,
                     (2.0 * change.shift(-1)) - (4.0 * ((v * gap_of(x, x * x)) + (x * change))) + (factor * coupled));
  }
}

std::array<double, kCoefficients> coefficients_at(const Values& x, const Values& v) {
  std::array<double, kCoefficients> exponent{};
  std::array<double, kCoefficients> all{};
  for (int k = 0; k < kCoefficients; ++k) {
    exponent[k] = mean(std::sin(x + (k * std::numbers::pi / 2)) * std::pow(v, 1.0 * k)) / std::tgamma(k + 1);
    if (k == 0) all[k] = std::exp(exponent[k]);
    for (int j = 1; j <= k; ++j) all[k] += j * exponent[j] * all[k - j] / k;
  }
  const std::array<Values, 3> gap = {gap_of(x, x * x), gap_of(v, 2.0 * x * v), gap_of(Values(kVariables), v * v)};
  for (std::size_t i = 0; i < gap.size(); ++i) {
    for (std::size_t j = 0; j < gap.size(); ++j) all[i + j] += (gap[i] * gap[j]).sum();
  }
  return all;
}

void verify_series(Check& check) {
  const Positions points = sample(check.input(0).rows());
  for (int k = 0; k < kCoefficients; ++k) {
    Values wanted(points.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
      wanted[i] = coefficients_at(check.input(0).row(points[i]), check.input(1).row(points[i]))[k];
    }
    check.expect(k, points, wanted);
  }
}

}  // namespace

std::vector<Workload> derivative_workloads(double scale) {
  const Input points{{scaled(kPoints, scale), kVariables}, st::f32};
  return {{"points_grad", {points}, gradient, verify_gradient},
          {"points_hvp", {points, points}, hessian_product, verify_hessian_product},
          {"points_taylor", {points, points}, series, verify_series}};
}

}  // namespace bench
