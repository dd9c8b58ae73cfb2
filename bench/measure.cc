#include "bench/measure.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <ostream>
#include <stdexcept>
#include <string>

#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;

// These are the figures of peers/timing.py.
constexpr double kWarmUpSeconds = 0.5;  // A GPU that has been idle takes a while to raise its clocks.
constexpr int kProbeCalls = 3;
constexpr int kBatches = 5;
constexpr double kBatchSeconds = 0.03;
constexpr double kMinRepeats = 5;
constexpr double kMaxRepeats = 200;

Tensors make_inputs(const Workload& workload) {
  st::random::seed(0);  // A workload has the same data whichever others ran before it.
  Tensors inputs;
  for (const auto& [shape, dtype, scale] : workload.inputs) {
    inputs.push_back(dtype == st::i32 ? st::astype(st::random::uniform(shape, st::f32, 0, scale), dtype)
                                      : st::random::normal(shape, dtype, 0, scale));
    st::eval(inputs.back()).wait();
  }
  return inputs;
}

std::int64_t byte_count(const Tensors& tensors) {
  std::int64_t bytes = 0;
  for (const st::Tensor& tensor : tensors) bytes += tensor.size() * item_size(tensor.dtype());
  return bytes;
}

struct Batch {
  double seconds_per_call;
  std::int64_t kernels;
  Tensors last_outputs;
};

// Calls are issued back to back and awaited once.
Batch run_batch(const Workload& workload, const Tensors& inputs, int calls) {
  const std::int64_t kernels_before = st::stats().kernels_launched;
  const auto start = std::chrono::steady_clock::now();
  Tensors outputs;
  st::Event done;
  for (int call = 0; call < calls; ++call) {
    outputs = workload.record(inputs);
    done = st::eval(outputs);
  }
  done.wait();
  st::synchronize();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {elapsed.count() / calls, st::stats().kernels_launched - kernels_before, outputs};
}

double steady_seconds(const Workload& workload, const Tensors& inputs, std::int64_t kernels_per_call) {
  const auto seconds = [&](int calls) {
    const Batch batch = run_batch(workload, inputs, calls);
    if (batch.kernels == 0 || batch.kernels != kernels_per_call * calls) {
      throw std::runtime_error(std::to_string(calls) + " calls launched " + std::to_string(batch.kernels) +
                               " kernels, where the call that was checked launched " +
                               std::to_string(kernels_per_call));
    }
    return batch.seconds_per_call;
  };
  const int repeats = static_cast<int>(std::clamp(kBatchSeconds / seconds(kProbeCalls), kMinRepeats, kMaxRepeats));
  for (double spent = 0; spent < kWarmUpSeconds;) spent += repeats * seconds(repeats);
  std::array<double, kBatches> times{};
  for (double& time : times) time = seconds(repeats);
  std::ranges::sort(times);
  return times[kBatches / 2];
}

Measurement check_first_call(const Workload& workload, const Tensors& inputs) {
  const Batch first = run_batch(workload, inputs, 1);
  Check check(inputs, first.last_outputs);
  workload.verify(check);
  return {.least_bytes = byte_count(inputs) + byte_count(first.last_outputs),
          .first_seconds = first.seconds_per_call,
          .kernels = first.kernels,
          .worst_error = check.worst_error()};
}

}  // namespace

Measurement measure(const Workload& workload, const MeasureOptions& options) {
  const Tensors inputs = make_inputs(workload);
  if (options.explanation != nullptr) {
    *options.explanation << '\n' << workload.name << ":\n" << st::explain(workload.record(inputs)) << std::flush;
  }
  Measurement measurement = check_first_call(workload, inputs);
  if (options.timed) measurement.seconds = steady_seconds(workload, inputs, measurement.kernels);
  return measurement;
}

}  // namespace bench
