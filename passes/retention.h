// What must still be there after a run.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/rewrite.h"

namespace sinter {

/// The values that a plan hands back, and the inputs that it must leave as they are.
struct Retention {
  /// A node of the original graph, and the input or stored node of the optimized graph that has its bytes.
  struct Value {
    NodeId original = 0;
    NodeId current = 0;
  };

  /// The outputs, and the held values that are in memory anyway, in the original graph's order.
  std::vector<Value> delivered;
  /// The slots that are live, that are delivered, or from which a held value may have to be computed again.
  absl::flat_hash_set<std::uint32_t> preserved_inputs;
  /// As in `Plan`.
  std::vector<NodeId> rounded;
};

/// `renaming` leads from `original` to `graph`, of which the steps store `stored`. `makers` does too, but
/// also for a value that `graph` has only with its axes in another order.
Retention find_retention(const Graph& original, const Renaming& renaming, const Renaming& makers, const Graph& graph,
                         std::span<const NodeId> stored);

}  // namespace sinter
