// A program outside Sinter's tree. It succeeds if its three ops are compiled and run as one kernel.
#include <sinter/sinter.h>

#include <cstdlib>
#include <iostream>
#include <vector>

namespace st = sinter;

int main() {
  const st::Tensor x = st::tensor(std::vector<float>{1, 2, 3}, {3});
  const auto total = st::sum(x * x + 1).item<float>();
  const st::Stats stats = st::stats();
  std::cout << "Sinter " << st::version() << ": sum " << total << ", " << stats << '\n';
  return total == 17 && stats.kernels_compiled == 1 && stats.kernels_launched == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
