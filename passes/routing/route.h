// Cutting a graph into parts that each run on one device, with the copies between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "passes/routing/placement.h"

namespace sinter {

/// A copy of a node of `Route::graph`, between positions among the sites.
struct Move {
  NodeId node = 0;
  std::size_t from = 0;
  std::size_t to = 0;
};

/// A graph of its own, with no held or dead node.
struct Part {
  std::size_t site = kHome;
  /// They come before it.
  std::vector<Move> moves;
  Graph graph;
  /// The nodes of `Route::graph` that are its inputs, by slot, and its outputs.
  std::vector<NodeId> inputs;
  std::vector<NodeId> outputs;
  /// For each of its slots, that of the whole graph.
  std::vector<std::uint32_t> scalars;
  std::vector<std::uint32_t> checks;
};

struct Route {
  /// With its calls settled, and optimized. Its outputs match the original's one to one, and its slots are the same.
  Graph graph;
  /// In an order in which they can run.
  std::vector<Part> parts;
  /// They bring the outputs home.
  std::vector<Move> last_moves;
  /// Empty if everything runs at home.
  std::vector<ExplainedRoute> reasons;
};

/// Gives each call to its kernel if `home` has one that accepts it, and else to its decomposition. Then optimizes.
void settle_at_home(Graph& graph, const Site& home);

/// Settles the calls in that way, and cuts the graph as `place` says.
Route find_route(Graph graph, std::span<const Site> sites);

}  // namespace sinter
