// The layout round: the fusers offer orders of axes, and the best offers that do not overlap win.
#pragma once

#include <span>
#include <vector>

#include "passes/bidder.h"
#include "sinter/explanation.h"

namespace sinter {

/// A layout offer that has won.
struct LayoutWinner {
  const Bidder* bidder = nullptr;
  LayoutOffer offer;
};

/// The winners, best first. No node is in two of them, unless both copy it in the same way. Every offer and refusal is
/// added to `log`, which may be null.
std::vector<LayoutWinner> select_layouts(const Graph& graph, const CostModel& costs, std::span<const Bidder> bidders,
                                         std::vector<ExplainedLayout>* log);

}  // namespace sinter
