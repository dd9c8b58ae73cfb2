// The passes that make a graph smaller without changing a bit of its results.
#pragma once

#include <limits>
#include <vector>

#include "sinter/graph.h"

namespace sinter {

/// Stands for a node that a pass has removed.
inline constexpr NodeId kNoNode = std::numeric_limits<NodeId>::max();

/// For each node before a pass, the node after it whose buffer would hold the same bytes, or `kNoNode`.
using Renaming = std::vector<NodeId>;

/// Applies local rules, and makes an output that only reshapes a value into that value. The nodes that it bypasses
/// stay in the graph, unused.
Renaming simplify(Graph& graph);

/// Common subexpression elimination: redirects the users of each node to the first that is equal to it.
Renaming merge_duplicates(Graph& graph);

/// Dead code elimination: keeps the nodes that lead to an output, in their order.
Renaming remove_unused(Graph& graph);

/// All three, in that order.
Renaming optimize(Graph& graph);

/// Rewrites each id as `renaming` says.
template <typename Ids>
void apply_renaming(Ids& ids, const Renaming& renaming) {
  for (NodeId& id : ids) {
    if (id != kNoNode) id = renaming[id];
  }
}

}  // namespace sinter
