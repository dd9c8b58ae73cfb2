// Running a traced graph on a call's arguments, with no recording, capture or search of the plan cache.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "passes/planner.h"
#include "sinter/compile.h"
#include "sinter/insight.h"
#include "tensor/owned_arguments.h"
#include "tensor/tracing.h"

namespace sinter {

/// A traced graph and its plans, of which there is one for each set of inputs that may be overwritten. It may be used
/// from any thread.
class Replay {
 public:
  using Arguments = std::span<const detail::ArgumentTensor>;
  /// Slots, in ascending order.
  using DeadInputs = SmallVector<std::uint32_t, 8>;

  struct Variant {
    DeadInputs dead;
    std::shared_ptr<const LoadedPlan> plan;
  };

  /// Given plans from a file, one of them with no dead input, it makes no others: that one serves any other call.
  Replay(TracedGraph traced, PlanOptions options, std::vector<Variant> saved = {});

  /// Makes the plans for calls that move in none of their arguments, and the same ones as here.
  void prepare(Arguments arguments) const;
  /// Enqueues the work on this thread's stream, after that of any pending arguments, and sets the graph's own among
  /// `results`. `first_draw` is the generator's state. The arguments that it may have overwritten become undefined.
  void run(Arguments arguments, random::State first_draw, std::span<Tensor* const> results) const;
  /// How a call that moves in none of its arguments is planned.
  [[nodiscard]] Explanation explain(Arguments arguments, ExplainOptions wanted) const;

  [[nodiscard]] const TracedGraph& traced() const { return traced_; }

 private:
  [[nodiscard]] bool bind_inputs(Arguments arguments, RunArguments& bound, DeadInputs& dead) const;
  [[nodiscard]] DeadInputs dead_inputs(Arguments arguments) const;
  void evaluate_inputs(Arguments arguments) const;
  [[nodiscard]] std::vector<std::uint64_t> scalars_for(random::State first_draw) const;
  [[nodiscard]] OwnedArguments owned_arguments(Arguments arguments, random::State first_draw) const;
  void run_across_devices(Arguments arguments, random::State first_draw, std::span<Tensor* const> results) const;
  [[nodiscard]] const Variant* find_variant(const DeadInputs& dead) const;
  Variant add_variant(const DeadInputs& dead) const;

  TracedGraph traced_;
  PlanOptions options_;
  bool is_saved_;
  /// Whether the device lacks some of the ops. There are then no variants.
  bool is_routed_;
  /// By node, for outputs: the position among the function's results.
  std::vector<std::size_t> result_of_;
  /// The newest last. Guarded by `lazy_graph_mutex`, which a run holds anyway.
  mutable std::vector<Variant> variants_;
};

}  // namespace sinter
