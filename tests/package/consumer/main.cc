// A program outside Sinter's tree. It succeeds if the installed package compiles and runs a kernel.
#include <sinter/sinter.h>

#include <cstdlib>
#include <iostream>
#include <vector>

namespace st = sinter;

int main() {
  const st::Tensor x = st::tensor(std::vector<float>{1, 2, 3}, {3});
  const auto total = st::sum(x * x + 1).item<float>();
  const auto compiled = st::stats().kernels_compiled;
  std::cout << "sum " << total << ", kernels compiled " << compiled << '\n';
  return total == 17 && compiled > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
