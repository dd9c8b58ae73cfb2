// Segment selection: the fusers bid, and the best scores win.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "passes/bidder.h"
#include "passes/selection/bid_log.h"

namespace sinter {

/// A segment, and who runs it.
struct Winner {
  const Bidder* bidder = nullptr;
  Segment segment;
  /// The nodes that it was credited with, in ascending order. It recomputes the others.
  std::vector<NodeId> owned;
  double seconds = 0;
  double score = 0;
};

/// A valid offer with one output, which wins before the bidding starts.
struct Commission {
  const Bidder* bidder = nullptr;
  Offer offer;
};

/// For some ops, the provider whose offers for them go before all others, whatever they score. If that is
/// `kUnfusedProvider`, the op runs alone.
using Favours = std::map<NodeId, std::string>;

/// Segments that together compute a graph.
struct Selection {
  /// In an order in which they can run, close to the graph's own.
  std::vector<Winner> winners;
  /// The estimated time of the graph when nothing is fused.
  double unfused_seconds = 0;
};

/// Covers a graph that has no unused node. Each op that none of `bidders` wins goes to `fallback`, alone.
/// `log` may be null.
Selection select_segments(const Graph& graph, const CostModel& costs, std::span<const Bidder> bidders,
                          std::span<const Commission> commissions, const Bidder& fallback, BidLog* log,
                          const Favours& favours = {});

}  // namespace sinter
