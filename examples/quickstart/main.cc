// A first look at Sinter: record a few ops, see their plan, read the result, and time them with and without fusion.
#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>

#include "sinter/sinter.h"

namespace st = sinter;

namespace {

// A residual connection, an RMS norm written out, and an activation. Op by op, each of them would go through memory.
st::Tensor block(const st::Tensor& x, const st::Tensor& residual, const st::Tensor& gain) {
  const st::Tensor h = x + residual;
  const st::Tensor normal = h * st::rsqrt(st::mean(h * h, -1, true) + 1e-6);
  return st::silu(normal * gain);
}

// Prints and returns the best time of a few runs, of which the first may have to compile.
template <typename Record>
double time_runs(const char* label, Record record) {
  constexpr int kRuns = 5;
  const auto kernels_before = st::stats().kernels_launched;
  auto best = std::chrono::duration<double, std::milli>::max();
  for (int run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    st::eval(record()).wait();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  const auto kernels = (st::stats().kernels_launched - kernels_before) / kRuns;
  std::cout << label << std::setw(8) << best.count() << " ms in " << kernels
            << (kernels == 1 ? " kernel\n" : " kernels\n");
  return best.count();
}

}  // namespace

int main() try {
  const st::Device device = st::default_device();
  std::cout << "Device: " << device << " (" << st::properties(device).name << ")\n\n";

  const st::Tensor x = st::random::normal({2048, 1024});
  const st::Tensor residual = st::random::normal({2048, 1024});
  const st::Tensor gain = st::random::uniform({1024});
  st::eval({x, residual, gain});

  const st::Tensor y = block(x, residual, gain);  // Nothing has run: the ops are only recorded.
  std::cout << st::explain(y) << '\n';
  std::cout << "Result:\n" << y << "\n\n";  // Reading it plans, compiles and runs.

  std::cout << std::fixed << std::setprecision(3);
  const double fused = time_runs("Fused:  ", [&] { return block(x, residual, gain); });
  const st::FusionScope op_by_op(false);
  const double unfused = time_runs("Unfused:", [&] { return block(x, residual, gain); });
  std::cout << std::setprecision(1) << "Unfused takes " << unfused / fused << " times as long.\n";
} catch (const st::Error& error) {
  std::cerr << "quickstart: " << error.what() << '\n';
  return 1;
}
