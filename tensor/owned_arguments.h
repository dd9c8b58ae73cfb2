// What a run of a graph takes, in a form that needs no lock and no tensor to stay alive.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/stream.h"

namespace sinter {

/// By slot.
struct OwnedArguments {
  /// The result refers to `inputs`.
  [[nodiscard]] RunArguments bind(const Graph& graph) const {
    RunArguments bound{.scalars = scalars, .checks = checks};
    for (const Storage& input : inputs) bound.buffers.emplace_back(input.buffer);
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].op != Op::kInput) continue;
      const Outcome& outcome = inputs[graph[id].slot()].outcome;
      if (outcome.submission != nullptr) bound.inputs.emplace_back(id, outcome);
    }
    return bound;
  }

  std::vector<Storage> inputs;
  std::vector<std::uint64_t> scalars;
  std::vector<IndexCheck> checks;
};

}  // namespace sinter
