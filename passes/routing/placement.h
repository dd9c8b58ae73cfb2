// Choosing a device for each op.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "passes/routing/site.h"
#include "sinter/explanation.h"

namespace sinter {

/// The position, among the sites, of the device that holds the graph's inputs and is to hold its outputs.
inline constexpr std::size_t kHome = 0;

struct Placement {
  /// By node. That of a view or a fill counts only if it must be in memory: its users compute it where they can.
  std::vector<std::size_t> sites;
  /// For the ops that are no view or fill.
  std::vector<ExplainedRoute> routes;
};

/// An op stays at home if it can. The others go in connected groups, each to the site where it takes the least time
/// with its copies, among those that are not short of memory if there are any. The graph has no `kEither`, and one of
/// the sites has every primitive. Throws `kUnsupported` for a call that none can compute.
Placement place(const Graph& graph, std::span<const Site> sites);

}  // namespace sinter
