#include "tensor/stopwatch.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <optional>
#include <random>
#include <utility>

#include "ir/interpreter/element.h"

namespace sinter {
namespace {

// A prime, so that rows of the usual lengths differ.
constexpr std::int64_t kPatternLength = 16381;
// A short trial is repeated within one plan until it takes this long, or has this many steps. That hides the resolution
// of the clock and the start of a run, and lets a GPU replay it, so that the host does not set the pace.
constexpr double kBatchSeconds = 5e-4;
constexpr std::size_t kMostBatchSteps = 64;
// A run that is shorter than this is timed right behind another, which fills the caches and keeps the device busy.
constexpr double kBriefSeconds = 5e-3;
// After the fewest rounds, there are more only until each trial has had about this long.
constexpr std::size_t kFewestRounds = 5;
constexpr std::size_t kMostRounds = 11;
constexpr double kSecondsPerTrial = 0.1;
// With fewer, a win could well be chance.
constexpr std::size_t kFewestUsableRounds = 3;

/// A trial that is ready to run.
class Runner {
 public:
  Runner(DeviceContext& device, const Trial& trial, std::vector<Storage> inputs)
      : device_(device), stream_(device.default_stream()), trial_(trial), inputs_(std::move(inputs)) {
    load();
    seconds();  // The first run may load a library, or fault pages in.
    const double once = seconds();
    const std::size_t most = kMostBatchSteps / std::clamp<std::size_t>(trial.plan.steps.size(), 1, kMostBatchSteps);
    repeats_ =
        static_cast<std::size_t>(std::clamp(kBatchSeconds / std::max(once, 1e-9), 1.0, static_cast<double>(most)));
    is_brief_ = once < kBriefSeconds;
    if (repeats_ > 1) load();
    if (is_brief_) seconds();  // A recording is made on the second or third run.
  }

  double seconds() {
    if (is_brief_) enqueue();
    const auto start = stream_.with_queue([](Queue& queue) { return queue.timestamp(); });
    std::shared_ptr<const Timestamp> end;
    const auto wait = [&] { stream_.with_queue([](Queue& queue) { return queue.signal(); })->wait(); };
    try {
      const std::shared_ptr<Submission> run = enqueue();
      end = stream_.with_queue([](Queue& queue) { return queue.timestamp(); });
      if (const Failure failure = run->wait_for_fence()) throw Error(*failure);
    } catch (...) {
      wait();  // The timestamps must last until the device has passed them.
      throw;
    }
    wait();
    return end->seconds_since(*start) / static_cast<double>(repeats_);
  }

 private:
  // The plan delivers a value only so that its run can be waited for. Its failed checks all go to one node.
  void load() {
    Plan plan = trial_.plan;
    for (std::size_t i = 1; i < repeats_; ++i) {
      plan.steps.insert(plan.steps.end(), trial_.plan.steps.begin(), trial_.plan.steps.end());
    }
    plan.deliveries = {{0, plan.steps.back().outputs.front()}};
    const auto find = [&](std::span<const Bytes> wanted) { return device_.kernels().get(wanted); };
    plan_ = with_kernels(std::move(plan), Graph{.nodes = {Node{}}}, find);
  }

  std::shared_ptr<Submission> enqueue() {
    RunArguments arguments{
        .scalars = trial_.scalars, .checks = std::vector<IndexCheck>(trial_.checks), .is_trial = true};
    for (const Storage& input : inputs_) arguments.buffers.emplace_back(input.buffer);
    stream_.throttle();
    return stream_.run(plan_, std::move(arguments)).front().outcome.submission;
  }

  DeviceContext& device_;
  Stream& stream_;
  const Trial& trial_;
  std::vector<Storage> inputs_;
  std::shared_ptr<const LoadedPlan> plan_;
  std::size_t repeats_ = 1;
  bool is_brief_ = false;
};

class DeviceStopwatch final : public Stopwatch {
 public:
  explicit DeviceStopwatch(DeviceContext& device) : device_(device) {}

  double now() override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  [[nodiscard]] std::size_t compiles_at_once() const override { return compiling_threads(); }

  std::vector<Samples> time(std::span<const Trial> trials, double deadline) override {
    compile(trials, deadline);
    device_.default_stream().synchronize();
    drop_other_inputs(trials);
    std::vector<std::optional<Runner>> runners(trials.size());
    for (std::size_t i = 0; i < trials.size() && now() < deadline; ++i) {
      attempt([&] { runners[i].emplace(device_, trials[i], inputs_for(trials[i])); });
    }

    std::vector<Samples> samples(trials.size());
    const double enough = now() + (kSecondsPerTrial * static_cast<double>(trials.size()));
    std::size_t rounds = 0;
    for (; rounds < kMostRounds && now() < (rounds < kFewestRounds ? deadline : std::min(enough, deadline)); ++rounds) {
      for (std::size_t i = 0; i < trials.size(); ++i) {
        if (runners[i] && !attempt([&] { samples[i].push_back(runners[i]->seconds()); })) runners[i].reset();
      }
    }
    for (Samples& each : samples) {
      if (each.size() < std::max(rounds, kFewestUsableRounds)) each.clear();
    }
    device_.default_stream().synchronize();
    return samples;
  }

 private:
  /// An input, and how many like it come before it in its trial. Trials share their inputs, but one trial's are apart.
  using InputKey = std::pair<TrialInput, std::ptrdiff_t>;

  static InputKey key_of(const Trial& trial, std::size_t slot) {
    return {trial.inputs[slot], std::ranges::count(std::span(trial.inputs).first(slot), trial.inputs[slot])};
  }

  // A candidate that cannot be compiled, be given memory or run only drops out.
  template <typename Work>
  static bool attempt(const Work& work) {
    try {
      work();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  void compile(std::span<const Trial> trials, double deadline) {
    std::vector<Bytes> wanted;
    for (const Trial& trial : trials) {
      for (const Step& step : trial.plan.steps)
        std::ranges::move(step.operation->kernels(), std::back_inserter(wanted));
    }
    const std::size_t batch = compiles_at_once() + 1;  // One is usually the holder's, which is there already.
    for (std::size_t first = 0; first < wanted.size() && now() < deadline; first += batch) {
      attempt([&] { device_.kernels().get(std::span(wanted).subspan(first, std::min(batch, wanted.size() - first))); });
    }
  }

  void drop_other_inputs(std::span<const Trial> trials) {
    std::map<InputKey, Storage> kept;
    for (const Trial& trial : trials) {
      for (std::size_t slot = 0; slot < trial.inputs.size(); ++slot) kept.insert(inputs_.extract(key_of(trial, slot)));
    }
    inputs_ = std::move(kept);
  }

  std::vector<Storage> inputs_for(const Trial& trial) {
    std::vector<Storage> inputs;
    for (std::size_t slot = 0; slot < trial.inputs.size(); ++slot) {
      Storage& input = inputs_[key_of(trial, slot)];
      if (input.buffer == nullptr) input = device_.default_stream().upload(made_up_data(trial.inputs[slot]));
      inputs.push_back(input);
    }
    return inputs;
  }

  DeviceContext& device_;
  std::map<InputKey, Storage> inputs_;
};

}  // namespace

std::unique_ptr<Stopwatch> make_stopwatch(DeviceContext& device) { return std::make_unique<DeviceStopwatch>(device); }

// Zeros would let a GPU draw less power and clock higher; and these floats make neither NaN nor subnormals.
Bytes made_up_data(const TrialInput& input) {
  const auto [dtype, elements, bound] = input;
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the same data every time.
  const auto next = [&] {
    const double unit = static_cast<double>(random()) / (static_cast<double>(std::minstd_rand::max()) + 1);
    if (is_floating(dtype)) return (1 + (15 * unit)) / 16;
    if (dtype == boolean) return std::round(unit);
    return bound != 0 ? std::floor(unit * static_cast<double>(bound)) : 1 + std::floor(100 * unit);
  };
  Bytes pattern;
  for (std::int64_t i = 0; i < std::min(elements, kPatternLength); ++i) {
    append_element(pattern, encode_element(next(), dtype), dtype);
  }
  const auto size = static_cast<std::size_t>(std::max<std::int64_t>(elements, 1) * item_size(dtype));
  if (pattern.empty()) return Bytes(size);
  Bytes data;
  data.reserve(size);
  while (data.size() < size) {
    data.insert(data.end(), pattern.begin(), pattern.begin() + std::min(pattern.size(), size - data.size()));
  }
  return data;
}

}  // namespace sinter
