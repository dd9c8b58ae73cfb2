// A plan: the steps that compute a graph, and where each value lives meanwhile.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinter/graph.h"
#include "sinter/operation.h"

namespace sinter {

/// Where a value is during a run.
struct Place {
  enum class Kind : std::uint8_t {
    kInput,   ///< `index` is the slot of one of the graph's inputs.
    kResult,  ///< `index` is a position in `Plan::results`.
    kArena,   ///< `index` is a byte offset in the run's arena, a multiple of `kBufferAlignment`.
  };

  Kind kind = Kind::kArena;
  std::int64_t index = 0;

  friend bool operator==(const Place&, const Place&) = default;
};

/// One operation, and what its `RunContext` gives it.
struct Step {
  std::string provider;
  std::uint32_t revision = 0;
  std::shared_ptr<const Operation> operation;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  /// The slots of its scalars and of its index checks.
  std::vector<std::uint32_t> scalars;
  std::vector<std::uint32_t> checks;
  /// Where its scratch starts in the arena.
  std::int64_t scratch_offset = 0;
  /// If not empty, it says what the step computes, and its one output is kept with its inputs under that key: a later
  /// run of any plan that finds it there skips the step. The inputs are the graph's or the outputs of such steps, and
  /// the output is a result that is neither delivered nor overwritten.
  Bytes keep_as;
};

/// A buffer that outlives the run.
struct ResultBuffer {
  std::int64_t bytes = 0;
  /// The slot of a dead input of the same size, whose buffer is taken in place of a new one.
  std::optional<std::uint32_t> reused_input;
};

/// A node of the graph as it was before any pass, and the input or result that holds its value after the run.
/// Several nodes may share one buffer.
struct Delivery {
  NodeId node = 0;
  Place place;
};

struct Plan {
  std::vector<Step> steps;
  std::vector<ResultBuffer> results;
  /// Every output of the graph, and every held value that the steps store anyway.
  std::vector<Delivery> deliveries;
  std::int64_t arena_bytes = 0;
  /// The nodes, numbered as in `Delivery`, that the steps round and that a held value may need again. A later plan
  /// must round them too, or the held value would change.
  std::vector<NodeId> rounded;
  /// The largest budget for tuning that the plan satisfies: the one that it was given, or infinity if that was enough.
  double tuned_for = 0;
  /// What tuning found, from which the planner can make the plan again. `save_plan` leaves these two out.
  Bytes verdicts;
};

}  // namespace sinter
