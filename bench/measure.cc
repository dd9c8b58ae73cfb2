#include "bench/measure.h"

#include <algorithm>
#include <ostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/step_times.h"
#include "bench/timing.h"
#include "sinter/sinter.h"

namespace bench {
namespace {

namespace st = sinter;

// These are the figures of peers/timing.py.
constexpr double kWarmUpSeconds = 0.5;  // A GPU that has been idle takes a while to raise its clocks.
constexpr double kQuickWarmUpSeconds = 0.08;
constexpr int kProbeCalls = 3;
constexpr int kProfiledCalls = 5;
constexpr std::size_t kBatches = 5;
constexpr double kBatchSeconds = 0.03;
constexpr double kQuickBatchSeconds = 0.02;
constexpr double kMinRepeats = 5;
constexpr double kMaxRepeats = 200;

// What can wait in a queue without holding up the host. Sinter allows 64 evaluations, and CUDA about 1,000 launches
// and events.
constexpr double kMaxQueuedCalls = 60;
constexpr double kMaxQueuedLaunches = 720;

Tensors make_inputs(const Workload& workload) {
  st::random::seed(0);  // A workload has the same data whichever others ran before it.
  Tensors inputs;
  for (const auto& [shape, dtype, scale, mean] : workload.inputs) {
    inputs.push_back(dtype == st::i32 ? st::astype(st::random::uniform(shape, st::f32, 0, scale), dtype)
                                      : st::random::normal(shape, dtype, mean, scale));
    st::eval(inputs.back()).wait();
  }
  return inputs;
}

std::int64_t byte_count(const Tensors& tensors) {
  std::int64_t bytes = 0;
  for (const st::Tensor& tensor : tensors) bytes += tensor.size() * item_size(tensor.dtype());
  return bytes;
}

// Calls that have been issued back to back.
struct Batch {
  void expect_kernels(std::int64_t per_call) const {
    if (kernels != 0 && kernels == per_call * calls) return;
    throw std::runtime_error(std::to_string(calls) + " calls launched " + std::to_string(kernels) +
                             " kernels, where the call that was checked launched " + std::to_string(per_call));
  }
  // Waits for them, and gives the time for each.
  [[nodiscard]] double seconds_per_call(Clock::time_point since) const {
    end.wait();
    st::synchronize();
    return seconds_since(since) / calls;
  }
  [[nodiscard]] double seconds_per_call() const { return seconds_per_call(start); }

  int calls = 0;
  Clock::time_point start;
  st::Event end;
  std::int64_t kernels = 0;
  Tensors last_outputs;
};

Batch issue(const Workload& workload, const Tensors& inputs, int calls) {
  const std::int64_t kernels_before = st::stats().kernels_launched;
  Batch batch{.calls = calls, .start = Clock::now()};
  for (int call = 0; call < calls; ++call) {
    batch.last_outputs = workload.record(inputs);
    batch.end = st::eval(batch.last_outputs);
  }
  batch.kernels = st::stats().kernels_launched - kernels_before;
  return batch;
}

double steady_seconds(const Workload& workload, const Tensors& inputs, std::int64_t kernels_per_call, bool quick) {
  const auto time = [&](int calls) {
    const Batch batch = issue(workload, inputs, calls);
    const double per_call = batch.seconds_per_call();
    batch.expect_kernels(kernels_per_call);
    return per_call;
  };
  const double batch_seconds = quick ? kQuickBatchSeconds : kBatchSeconds;
  const int repeats = static_cast<int>(std::clamp(batch_seconds / time(kProbeCalls), kMinRepeats, kMaxRepeats));
  for (double spent = 0; spent < (quick ? kQuickWarmUpSeconds : kWarmUpSeconds);) spent += repeats * time(repeats);
  return median_of(kBatches, [&] { return time(repeats); });
}

// Work that keeps the device busy while the host fills the queue behind it: one product of square matrices.
class Blocker {
 public:
  Blocker() { resize(kStep); }

  // Makes it last about twice as long.
  void lengthen() { resize((matrix_.shape()[0] * 5 / 4 / kStep + 1) * kStep); }
  [[nodiscard]] st::Event start() const { return st::eval(st::linear(matrix_, matrix_)); }

 private:
  static constexpr std::int64_t kStep = 256;  // Whole tiles, so that a few kernels serve all the sizes.

  void resize(std::int64_t side) {
    matrix_ = st::ones({side, side});
    st::eval(matrix_);
    start().wait();  // So that planning and compiling are over.
  }

  st::Tensor matrix_;
};

// Polls until the work has ended. A thread that slept could wake late, and so make what follows seem shorter than it
// is; this can only make it seem longer. Empty if the work had ended already.
std::optional<Clock::time_point> last_seen_running(const st::Event& work) {
  std::optional<Clock::time_point> seen;
  for (Clock::time_point now = Clock::now(); !work.done(); now = Clock::now()) seen = now;
  return seen;
}

// The device's own time for a call: that from the end of a blocker to the end of the calls that were queued behind it.
// Empty if the host cannot get ahead of the device.
std::optional<double> device_seconds(const Workload& workload, const Tensors& inputs, std::int64_t kernels_per_call,
                                     double wall_seconds) {
  const double most = std::min(kMaxQueuedCalls, kMaxQueuedLaunches / static_cast<double>(kernels_per_call + 1));
  int calls = static_cast<int>(std::max(1.0, std::min(most, kBatchSeconds / wall_seconds)));
  Blocker blocker;
  std::vector<double> times;
  while (calls > 0 && times.size() < kBatches) {
    const Clock::time_point start = Clock::now();
    const st::Event blocked = blocker.start();
    const Batch batch = issue(workload, inputs, calls);
    const double issuing_seconds = seconds_since(start);
    const std::optional<Clock::time_point> unblocked = last_seen_running(blocked);
    const double per_call = batch.seconds_per_call(unblocked.value_or(start));
    batch.expect_kernels(kernels_per_call);
    if (unblocked) {
      times.push_back(per_call);
    } else if (issuing_seconds < kBatchSeconds + 4 * calls * wall_seconds) {
      blocker.lengthen();
    } else {
      calls /= 2;  // The host was waiting for room in the queue, which a longer blocker would not cure.
    }
  }
  return times.size() == kBatches ? std::optional(median(times)) : std::nullopt;
}

// Sets the budget for tuning while it lives.
class TuningScope {
 public:
  explicit TuningScope(double seconds) { st::set_tuning({.seconds = seconds}); }
  ~TuningScope() { st::set_tuning({}); }
  TuningScope(const TuningScope&) = delete;
  TuningScope& operator=(const TuningScope&) = delete;
};

// It is the second call that is checked, since the first may also repack weights, which the timed calls do not.
Measurement check_call(const Workload& workload, const Tensors& inputs) {
  const double first_seconds = issue(workload, inputs, 1).seconds_per_call();
  st::reset_peak_bytes();
  const std::int64_t bytes_before = st::stats().live_bytes;
  const Batch second = issue(workload, inputs, 1);
  const std::int64_t peak_bytes = st::stats().peak_bytes - bytes_before;
  Check check(inputs, second.last_outputs);
  workload.verify(check);
  return {.least_bytes = workload.own_bytes + byte_count(inputs) + byte_count(second.last_outputs),
          .first_seconds = first_seconds,
          .kernels = second.kernels,
          .peak_bytes = peak_bytes,
          .worst_error = check.worst_error()};
}

}  // namespace

Measurement measure(Workload workload, const MeasureOptions& options) {
  const Tensors inputs = make_inputs(workload);
  std::optional<TuningScope> tuning(options.tune_seconds);
  if (options.explanation != nullptr) *options.explanation << '\n' << workload.name << ":\n";
  if (workload.start) {
    workload.record = workload.start(inputs, options.explanation);
  } else {
    if (options.explanation != nullptr) *options.explanation << st::explain(workload.record(inputs)) << std::flush;
    if (options.compiled) workload.record = st::compile(workload.record);
  }
  Measurement measurement = check_call(workload, inputs);
  tuning.reset();  // The tuned plans still serve, and the work that only helps to time them is not tuned.
  if (options.timed) {
    measurement.seconds = steady_seconds(workload, inputs, measurement.kernels, options.quick);
    measurement.device_seconds = device_seconds(workload, inputs, measurement.kernels, *measurement.seconds);
  }
  if (options.profile != nullptr) {
    const st::Profile profile;
    issue(workload, inputs, kProfiledCalls).end.wait();
    print_step_times(*options.profile, profile.steps(), kProfiledCalls);
  }
  return measurement;
}

}  // namespace bench
