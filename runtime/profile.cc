#include "sinter/profile.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "ir/kernel.h"
#include "nlohmann/json.hpp"
#include "runtime/provider_scope.h"
#include "runtime/run_log.h"

namespace sinter {
namespace {

ProfiledStep describe(const Step& step) {
  const ProviderScope scope("inside an operation that is being described");
  ProfiledStep described{.provider = step.provider, .summary = step.operation->summary()};
  for (const Bytes& description : step.operation->kernels()) {
    described.kernels.push_back(kernel_name(decode<KernelDescription>(description)));
  }
  return described;
}

// A device's clock has no known origin, so its first mark is taken to be when the host enqueued it.
struct DeviceClock {
  const Timestamp* last = nullptr;
  double seconds = 0;

  // Going from mark to mark keeps the precision of CUDA's intervals, which are floats.
  double advance_to(const Timestamp& mark) {
    seconds += mark.seconds_since(*last);
    last = &mark;
    return seconds;
  }
};

}  // namespace

Profile::Profile() : log_(std::make_unique<RunLog>()) {}

Profile::~Profile() = default;

std::vector<ProfiledStep> Profile::steps() const {
  ProviderScope::check_outside();
  std::vector<ProfiledStep> steps;
  std::map<const DeviceProperties*, DeviceClock> clocks;
  std::map<const Step*, ProfiledStep> described;
  for (int number = 0; number < std::ssize(log_->runs); ++number) {
    const TimedRun& run = log_->runs[number];
    if (!run.completes()) continue;
    const double enqueued = std::chrono::duration<double>(run.enqueued - log_->start).count();
    DeviceClock& clock = clocks.try_emplace(run.device, DeviceClock{run.marks.times[0].get(), enqueued}).first->second;
    for (std::size_t i = 0; i < run.marks.steps.size(); ++i) {
      const Step& step = run.plan->plan.steps[run.marks.steps[i]];
      if (!described.contains(&step)) described[&step] = describe(step);
      ProfiledStep& timed = steps.emplace_back(described[&step]);
      timed.device = run.device->name;
      timed.run = number;
      timed.start = clock.advance_to(*run.marks.times[i]);
      timed.seconds = clock.advance_to(*run.marks.times[i + 1]) - timed.start;
    }
  }
  return steps;
}

std::string Profile::chrome_trace() const {
  using Json = nlohmann::json;
  constexpr double kMicroseconds = 1e6;
  Json events = Json::array();
  std::map<std::string, std::size_t> tracks;
  for (const ProfiledStep& step : steps()) {
    const auto [track, is_new] = tracks.try_emplace(step.device, tracks.size() + 1);
    if (is_new) {
      events.push_back({{"ph", "M"},
                        {"name", "thread_name"},
                        {"pid", 1},
                        {"tid", track->second},
                        {"args", {{"name", step.device}}}});
    }
    events.push_back({{"ph", "X"},
                      {"name", step.kernels.empty() ? step.provider : absl::StrJoin(step.kernels, ", ")},
                      {"pid", 1},
                      {"tid", track->second},
                      {"ts", step.start * kMicroseconds},
                      {"dur", step.seconds * kMicroseconds},
                      {"args", {{"provider", step.provider}, {"summary", step.summary}, {"run", step.run}}}});
  }
  return Json{{"traceEvents", events}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace sinter
