// A user's program, for the tests that need a process of their own. Its first argument says what to do, and a second
// names a fault to do it under.
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <iostream>
#include <numeric>
#include <string_view>
#include <thread>

#include "bench/host_processes.h"
#include "sinter/sinter.h"
#include "tests/tensor/client_faults.h"
#include "tests/tensor/varied_work.h"

namespace st = sinter;

namespace {

// A matmul and a reduction, which go to different providers.
void compute() {
  const st::Tensor x = st::tensor({1.F, 2.F, 3.F, 4.F}, {2, 2});
  const float result = st::max(st::matmul(x, x) + 1).item<float>();
  const st::Stats stats = st::stats();
  std::cout << "result=" << result << " compiled=" << (stats.kernels_compiled > 0) << " built=" << stats.plans_built
            << " restored=" << stats.plans_restored << " compiler=" << bench::compiler_is_loaded();
}

// The same convolution twice, of which only the first repacks the weight.
void convolve() {
  const st::Tensor x = st::matrix_transpose(st::tensor({1.F, 4.F, 2.F, 5.F, 3.F, 6.F}, {1, 3, 2}));
  const st::Tensor w = st::tensor({1.F, 0.F, 0.F, 1.F, 0.F, 2.F, 3.F, 0.F}, {2, 2, 2});
  for (int i = 0; i < 2; ++i) {
    const std::int64_t before = st::stats().kernels_launched;
    for (const float value : st::conv1d(x, w).to_vector<float>()) std::cout << value << ' ';
    std::cout << "in " << st::stats().kernels_launched - before << ", ";
  }
  std::cout << "restored=" << st::stats().plans_restored;
}

// Processes that do this together write, read and evict the same entries.
void churn() {
  st::set_limits({.disk_cache_bytes = 32 << 10, .cached_plans = 0, .cached_kernels = 0});
  for (int pass = 0; pass < 2; ++pass) {
    st::test::VariedWork work(/*seed=*/1, /*most_elements=*/4096);
    for (int round = 0; round < 8; ++round) work.run_round();
  }
  std::cout << "right";
}

st::Tensor counting(const st::Shape& shape) {
  std::vector<int> values(st::element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return st::tensor(values, shape);
}

void start_long_work() {
  st::Tensor x = st::tensor(std::vector<float>(std::size_t{1} << 20));
  for (int i = 0; i < 20; ++i) {
    x = st::sin(x);
    st::eval(x);
  }
}

// The child returns from `main` too, with its parent's work unfinished.
void fork_and_compute() {
  start_long_work();
  const pid_t child = fork();
  if (int status = -1; child > 0 && (waitpid(child, &status, 0) != child || status != 0)) std::cout << " it failed ";
  if (child == 0) alarm(60);  // A child that hangs fails the test.
  compute();
}

// It is made before Sinter's first use, and so is destroyed after everything that Sinter might destroy.
struct ReadsAtExit {
  ~ReadsAtExit() {
    if (!tensor.defined()) return;
    try {
      std::cout << st::cos(tensor).item<float>();
    } catch (const std::exception& error) {
      std::cout << error.what();
    }
  }
  st::Tensor tensor;
} reads_at_exit;

void run(std::string_view action) {
  if (action == "compute") compute();
  if (action == "compute-without-matmul") {
    st::remove_provider("matmul");
    compute();
  }
  if (action == "compute-in-a-small-cache") {
    st::set_limits({.disk_cache_bytes = 16 << 10});
    compute();
  }
  if (action == "list-devices") {
    for (const st::Device device : st::devices()) std::cout << device << ' ';
    compute();
  }
  if (action == "fork") fork_and_compute();
  if (action == "print") std::cout << counting({7, 2, 100});
  if (action == "churn") churn();
  if (action == "convolve") convolve();
  if (action == "register-late") {
    const st::Tensor first_op = st::zeros({1});
    st::remove_provider("matmul");
  }
  if (action == "leave-work") {
    std::promise<void> started;
    std::future<void> has_started = started.get_future();
    std::thread([started = std::move(started)]() mutable {
      start_long_work();
      started.set_value();
      std::this_thread::sleep_for(std::chrono::hours(1));
    }).detach();
    has_started.wait();
    start_long_work();
    std::cout << "left";
  }
  if (action == "read-after-main") {
    reads_at_exit.tensor = st::sin(st::tensor({0.F}));
    st::eval(reads_at_exit.tensor);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc > 2) inject_fault(argv[2]);
    run(argc > 1 ? argv[1] : "");
  } catch (const std::exception& error) {
    std::cout << error.what();
  }
}
