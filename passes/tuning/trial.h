// What is timed while a plan is tuned, and the clock that times it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/plan.h"
#include "sinter/provider.h"

namespace sinter {

/// A buffer that a trial reads. Its elements are made up.
struct TrialInput {
  DType dtype = f32;
  std::int64_t elements = 0;
  /// If not 0, the elements serve as indices, and must be from 0 to less than this.
  std::int64_t bound = 0;

  friend auto operator<=>(const TrialInput&, const TrialInput&) = default;
};

/// A plan with all that it needs to run apart from the user's tensors. The lists are by slot.
struct Trial {
  std::string name;
  Plan plan;
  std::vector<TrialInput> inputs;
  std::vector<std::uint64_t> scalars;
  std::size_t checks = 0;
};

/// For each node, its `TrialInput::bound`. What an integer means to a named op is not known, so there it is 1.
std::vector<std::int64_t> index_bounds(const Graph& graph);

/// One operation that was built for `segment`, by itself. `bounds` are those of `graph`.
Trial step_trial(const Graph& graph, std::span<const std::int64_t> bounds, const Segment& segment, Step step);
/// A whole plan of `graph`.
Trial plan_trial(const Graph& graph, Plan plan);

/// The seconds that one run of a trial took, in each of several rounds.
using Samples = std::vector<double>;

/// Times trials on one device.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  /// In seconds, from any origin.
  virtual double now() = 0;
  /// How many new kernels take about as long to compile as one.
  [[nodiscard]] virtual std::size_t compiles_at_once() const = 0;
  /// Compiles the trials, and runs them in turn, round after round. Each has the same number of samples, or none if it
  /// failed or if `deadline` came too soon.
  virtual std::vector<Samples> time(std::span<const Trial> trials, double deadline) = 0;
};

}  // namespace sinter
