#include "tensor/measuring.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "ir/archive.h"
#include "runtime/run_log.h"
#include "tensor/lazy_value.h"
#include "tensor/planning.h"

namespace sinter {
namespace {

// Long enough for an idle GPU to raise its clocks.
constexpr double kTimedSeconds = 0.1;
constexpr double kFewestRuns = 3;
constexpr double kMostRuns = 201;
// Several times a device's largest cache, and the least that is tried where memory is short.
constexpr std::int64_t kCopiedBytes = std::int64_t{256} << 20;
constexpr std::int64_t kSoftwareCopiedBytes = std::int64_t{16} << 20;
constexpr std::int64_t kFewestCopiedBytes = std::int64_t{1} << 16;

// The median time of each step. One that runs once has the time of that run, or none if an earlier plan has done it.
std::vector<double> time_steps(DeviceContext& device, const std::shared_ptr<const LoadedPlan>& plan,
                               const RunArguments& arguments) {
  Stream& stream = device.default_stream();
  std::vector<std::vector<double>> samples(plan->plan.steps.size());
  const auto sample = [&](int runs) {
    RunLog log;
    for (int i = 0; i < runs; ++i) {
      stream.throttle();
      const std::lock_guard lock(lazy_graph_mutex);
      stream.run(plan, arguments);
    }
    double total = 0;
    for (const TimedRun& run : log.runs) {
      if (const Failure failure = run.submission->wait_for_fence()) throw Error(*failure);
      for (std::size_t i = 0; i < run.marks.steps.size(); ++i) {
        total += samples[run.marks.steps[i]].emplace_back(run.seconds(i));
      }
    }
    return total;
  };
  sample(static_cast<int>(std::clamp(kTimedSeconds / std::max(sample(1), 1e-9), kFewestRuns, kMostRuns)));

  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::ranges::sort(times);
    medians.push_back(times.empty() ? 0 : times[(times.size() - 1) / 2]);
  }
  return medians;
}

// Negation moves what a copy does, and cannot be left out.
double time_copy(DeviceContext& device, std::int64_t bytes) {
  Graph graph;
  graph.nodes = {{.op = Op::kInput, .dtype = f32, .shape = {bytes / 4}, .attributes = {0}},
                 {.op = Op::kNegative, .dtype = f32, .shape = {bytes / 4}, .operands = {0}}};
  graph.outputs = {1};
  const auto plan = plan_for(device, encode(std::string_view("copy"), bytes), graph, {.fuse = false}, /*budget=*/0);
  const Storage source = device.default_stream().upload(Bytes(bytes));
  return time_steps(device, plan, {.buffers = {source.buffer}, .inputs = {{0, source.outcome}}}).front();
}

// In bytes a second, read and written. Devices are never destroyed, and neither is what is known of them.
double copy_rate(DeviceContext& device) {
  if (!device.capabilities().ops.contains(Op::kNegative, f32)) return device.properties().bytes_per_second;
  static auto* const rates = new std::map<const DeviceContext*, double>;
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const auto known = rates->find(&device); known != rates->end()) return known->second;
  const std::int64_t wanted = device.properties().is_software ? kSoftwareCopiedBytes : kCopiedBytes;
  for (std::int64_t bytes = wanted;; bytes /= 4) {
    try {
      const double rate = 2 * static_cast<double>(bytes) / std::max(time_copy(device, bytes), 1e-9);
      if (bytes == wanted) (*rates)[&device] = rate;
      return rate;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kOutOfMemory || bytes <= kFewestCopiedBytes) throw;
    }
  }
}

}  // namespace

void measure_segments(Explanation& explanation, DeviceContext& device, const std::shared_ptr<const LoadedPlan>& plan,
                      const RunArguments& arguments) {
  if (explanation.segments.empty()) return;
  const DeviceProperties& properties = device.properties();
  const bool has_matrix_units = properties.matrix_flops_per_second > properties.flops_per_second;
  explanation.copy_bytes_per_second = copy_rate(device);
  const std::vector<double> times = time_steps(device, plan, arguments);
  for (std::size_t i = 0; i < times.size(); ++i) {
    ExplainedSegment& segment = explanation.segments[i];
    const Work work = CostModel::work(explanation.graph, segment.nodes, segment.outputs);
    segment.measured_seconds = times[i];
    segment.floor_seconds = std::max(work.bytes / explanation.copy_bytes_per_second,
                                     has_matrix_units ? work.matrix_flops / properties.matrix_flops_per_second : 0);
    if (plan->plan.steps[i].keep_as.empty()) explanation.measured_seconds += times[i];
  }
}

}  // namespace sinter
