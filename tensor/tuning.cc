#include "tensor/tuning.h"

#include <map>
#include <mutex>
#include <utility>

#include "passes/tuning/tuner.h"
#include "tensor/stopwatch.h"

namespace sinter {
namespace {

struct DeviceTuning {
  /// Held while a plan is tuned, since two at once would spoil each other's times.
  std::mutex mutex;
  std::unique_ptr<LruCache<const Verdict>> verdicts = std::make_unique<LruCache<const Verdict>>();
  std::function<std::unique_ptr<Stopwatch>(DeviceContext&)> make = make_stopwatch;
};

// Like devices, they are never destroyed.
DeviceTuning& tuning_of(const DeviceContext& device) {
  static auto* const all = new std::map<const DeviceContext*, DeviceTuning>;
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  return (*all)[&device];
}

}  // namespace

Plan plan_within(double budget, ByteView earlier, DeviceContext& device, Planner& planner, const Graph& graph,
                 PlanOptions options, Explanation* explanation) {
  if (budget == 0 && earlier.empty()) return planner.plan(graph, options, explanation);
  if (budget == 0) return tune(planner, graph, options, {.earlier = earlier}, explanation);
  DeviceTuning& own = tuning_of(device);
  const std::lock_guard lock(own.mutex);
  const std::unique_ptr<Stopwatch> stopwatch = own.make(device);
  TuningMeans means{tuning(), earlier, stopwatch.get(), own.verdicts.get(), to_string(device.device())};
  means.settings.seconds = budget;
  return tune(planner, graph, options, means, explanation);
}

void set_stopwatch(DeviceContext& device, std::function<std::unique_ptr<Stopwatch>(DeviceContext&)> make) {
  DeviceTuning& own = tuning_of(device);
  const std::lock_guard lock(own.mutex);
  own.verdicts = std::make_unique<LruCache<const Verdict>>();
  own.make = std::move(make);
}

}  // namespace sinter
