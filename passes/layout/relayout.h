// Rewriting a graph as the winners of the layout round ask.
#pragma once

#include <span>
#include <vector>

#include "passes/layout/bidding.h"
#include "passes/rewrite.h"

namespace sinter {

/// A node that is marked `Node::copy` and is to be kept, and who asked for that.
struct CopyToKeep {
  NodeId node = 0;
  const Bidder* bidder = nullptr;
};

/// What `apply_layouts` has done.
struct Relayout {
  /// A value that is now computed only in another order has no node.
  Renaming renaming;
  /// The node that computes each value, in whatever order.
  Renaming makers;
  /// In ascending order, each once.
  std::vector<CopyToKeep> copies;
};

/// Makes each reordered node `unpermute(op(permute(operands)))`, has the users of each copied node read
/// `unpermute(copy)`, and optimizes the graph, which cancels the views between nodes of one order.
Relayout apply_layouts(Graph& graph, std::span<const LayoutWinner> winners);

}  // namespace sinter
