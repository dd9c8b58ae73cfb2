// Which values wait for which, once some nodes have been merged into steps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "sinter/provider.h"

namespace sinter {

/// The graph, with each added segment as a single step: every output of it waits for every input.
class Dependencies {
 public:
  explicit Dependencies(const Graph& graph);

  /// Adds a segment that closes no cycle. `owned` are those of its nodes that no other segment will compute.
  void add(const Segment& segment, std::span<const NodeId> owned);

  /// Whether one of `nodes` is one of `sources` or waits for one. True, too, if `max_steps` edges did not settle it.
  [[nodiscard]] bool waits_for(std::span<const NodeId> nodes, std::span<const NodeId> sources,
                               std::size_t max_steps) const;

 private:
  /// A part of `edges_`.
  struct Run {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };

  Run append(std::span<const NodeId> ids);
  void add_climb(NodeId first, NodeId last);
  /// An id such that no node below it can wait for one of `sources`.
  [[nodiscard]] NodeId search_floor(std::span<const NodeId> sources) const;

  /// By node, what it waits for directly: its operands, or the inputs of the segment that owns it. Each run descends.
  std::vector<Run> before_;
  std::vector<NodeId> edges_;
  /// By node, whether it is an input of the graph.
  std::vector<std::uint8_t> is_input_;
  /// A search backwards meets ever lower ids, except in a segment that has an input after one of its nodes. These are
  /// the ranges of ids, first to last, within which it can climb that way. They are merged so that none overlap.
  std::map<NodeId, NodeId> climbs_;

  /// Marks of the searches. Each search has new values, so that nothing need be cleared.
  mutable std::vector<std::uint64_t> marks_;
  mutable std::uint64_t last_mark_ = 0;
  mutable std::vector<NodeId> stack_;
};

}  // namespace sinter
