// Checks the backend "blas" with the conformance suite, then runs a small network of which it has only the matmuls.
#include <sinter/conformance.h>
#include <sinter/sinter.h>

#include <cstdlib>
#include <iostream>

#include "blas.h"

namespace st = sinter;

int main() try {
  const st::Device device = blas::register_backend();  // Before the first tensor op.

  const st::conformance::Report report = st::conformance::check_backend(device);
  std::cout << report << '\n';

  const auto random = [](const st::Shape& shape) { return st::random::normal(shape, st::Device::cpu()) / 8; };
  const st::Tensor x = random({32, 64});
  const st::Tensor up = random({256, 64});
  const st::Tensor down = random({64, 256});
  const auto network = [&](st::Device where) {
    const st::Tensor hidden = st::tanh(st::linear(x.to(where), up.to(where)));
    return st::linear(hidden, down.to(where));
  };

  const st::Tensor y = network(device);
  std::cout << "Runs wholly on " << device << ": " << (st::runs_wholly_on(y, device) ? "yes" : "no") << "\n\n"
            << st::explain(y) << '\n';
  const auto difference = st::max(st::abs(y.to(st::Device::cpu()) - network(st::Device::cpu()))).item<float>();
  std::cout << "Greatest difference from the CPU: " << difference << '\n';

  constexpr float kRoundingError = 1e-5F;  // The two may add their products, of about 0.01, in different orders.
  return report.passed() && difference < kRoundingError ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
