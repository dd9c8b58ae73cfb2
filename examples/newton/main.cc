// newton: minimises Rosenbrock's function of many variables, with sparse Hessians from the device.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "examples/common/options.h"
#include "examples/newton/banded.h"
#include "sinter/sinter.h"

namespace {

namespace st = sinter;
using st::Tensor;

constexpr double kFlatEnough = 1e-9;
constexpr int kHalvings = 24;

struct Options {
  std::int64_t variables = 10'000;
  std::int64_t iterations = 100'000;
  double start = 2;
};

// Its least value is 0, where every variable is 1.
Tensor rosenbrock(const Tensor& x) {
  const Tensor head = st::slice(x, 0, 0, -1);
  const Tensor tail = st::slice(x, 0, 1, {});
  return st::sum((100 * st::square(tail - st::square(head))) + st::square(1 - head));
}

// The best of the points that lie 1, 1/2, 1/4 and so on of the way back along `step`, all tried in one batch.
Tensor search_line(const Tensor& x, const Tensor& step) {
  const Tensor shares = st::pow(0.5, st::arange(kHalvings, st::f64));
  const Tensor values = st::vmap([&](const Tensor& share) { return rosenbrock(x - (share * step)); })(shares);
  return x - (st::take(shares, st::argmin(values)) * step);
}

// Where the Hessian is not positive definite, its diagonal is raised until it is, so that the step leads downhill.
Tensor newton_step(const st::Csr& hessian, const Tensor& gradient) {
  const newton::BandedMatrix matrix(hessian);
  const std::vector<double> slope = gradient.to_vector<double>();
  double shift = 0;
  while (std::isfinite(shift)) {
    if (const auto step = matrix.solve(slope, shift)) return st::tensor(*step, gradient.shape());
    shift = std::max(1e-3, 4 * shift);
  }
  throw std::runtime_error("the Hessian is not finite");
}

void minimise(const Options& options) {
  Tensor x = st::full({options.variables}, options.start, st::f64);
  const st::SparseDerivative hessian = st::sparse_hessian(rosenbrock, x);
  const auto value_and_gradient = st::compile(st::value_and_grad(rosenbrock));
  const auto search = st::compile(&search_line);
  std::cout << options.variables << " variables on " << x.device() << ". The Hessian has " << hessian(x).values.size()
            << " entries, in " << hessian.colors() << " colours.\n\niteration        value     gradient\n";

  for (std::int64_t iteration = 0;; ++iteration) {
    const auto [value, gradient] = value_and_gradient(x);
    if (!std::isfinite(value.item<double>()))
      throw std::runtime_error("the function is not finite; try another --start");
    const auto steepest = st::max(st::abs(gradient)).item<double>();
    const bool is_flat = steepest < kFlatEnough;
    if (iteration < 20 || iteration % 1000 == 0 || is_flat) {
      std::printf("%9ld %12.4e %12.4e\n", iteration, value.item<double>(), steepest);
      std::cout.flush();
    }
    if (is_flat) break;
    if (iteration == options.iterations) throw std::runtime_error("no minimum was reached; try more --iterations");
    x = search(x, newton_step(hessian(x), gradient));
  }
  std::printf("\nA minimum, with the variables from %.6f to %.6f.\n", st::min(x).item<double>(),
              st::max(x).item<double>());
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Minimises Rosenbrock's function by Newton's method, with sparse Hessians in f64.", "newton");
  app.add_option("-n,--variables", options.variables, "How many there are")
      ->check(CLI::Range(2, 100'000'000))
      ->capture_default_str();
  app.add_option("--start", options.start, "Every variable's first value")->capture_default_str();
  app.add_option("--iterations", options.iterations, "The most to try")
      ->check(CLI::Range(0, 1'000'000'000))
      ->capture_default_str();
  common::add_device_option(app);
  CLI11_PARSE(app, argc, argv);
  minimise(options);
} catch (const std::exception& error) {
  std::cerr << "newton: " << error.what() << '\n';
  return 1;
}
