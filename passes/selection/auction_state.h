// What has been won so far, as the fusers and the selector see it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fusers/segment.h"
#include "ir/graph/users.h"
#include "passes/selection/dependencies.h"
#include "sinter/provider.h"

namespace sinter {

/// The auction of one graph that has no unused node. Every open node is then demanded or has an open user, and stays
/// so after each win; hence no winner is ever superfluous.
class AuctionState final : public Auction {
 public:
  /// Both must outlive the state.
  AuctionState(const Graph& graph, const CostModel& costs);

  [[nodiscard]] const Graph& graph() const override { return graph_; }
  [[nodiscard]] const CostModel& costs() const override { return costs_; }
  [[nodiscard]] Round round() const override { return round_; }
  [[nodiscard]] std::span<const NodeId> users(NodeId node) const override {
    return users_.of(checked_node(graph_, node));
  }
  [[nodiscard]] bool is_open(NodeId node) const override { return nodes_[checked_node(graph_, node)].open; }
  [[nodiscard]] bool is_demanded(NodeId node) const override { return nodes_[checked_node(graph_, node)].demanded; }
  [[nodiscard]] bool waits_for(std::span<const NodeId> nodes, std::span<const NodeId> sources) const override;

  /// How many of `users(node)` are open.
  [[nodiscard]] std::uint32_t open_users(NodeId node) const { return nodes_[node].open_users; }
  /// Counts the changes to what a fuser can see, starting from 1.
  [[nodiscard]] std::uint32_t time() const { return time_; }
  /// Whether one of `nodes` has become owned or demanded after `time`.
  [[nodiscard]] bool changed_since(std::span<const NodeId> nodes, std::uint32_t time) const;
  /// The segment's outputs, and those of its other nodes that nothing outside it needs, in ascending order.
  [[nodiscard]] std::vector<NodeId> would_own(const Segment& segment) const;
  /// Whether the segment's inputs wait for its outputs. Unlike `waits_for`, this never gives up.
  [[nodiscard]] bool would_close_cycle(const Segment& segment) const;

  void begin(Round round);
  /// Records a win. `owned` is `would_own(segment)`.
  void award(const Segment& segment, std::span<const NodeId> owned);

 private:
  struct NodeState {
    bool open = true;
    bool demanded = false;
    std::uint32_t open_users = 0;
    std::uint32_t changed_at = 0;
  };

  const Graph& graph_;
  const CostModel& costs_;
  Users users_;
  Dependencies dependencies_;
  std::vector<NodeState> nodes_;
  Round round_ = Round::kLayouts;
  std::uint32_t time_ = 1;
  /// For `would_own`: how many users of each node the segment owns. All zero between calls.
  mutable std::vector<std::uint32_t> owned_users_;
};

}  // namespace sinter
