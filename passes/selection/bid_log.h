// A record of the bidding, kept only when a plan is to be explained.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "sinter/explanation.h"

namespace sinter {

/// For each node, every provider's best offer and its refusals.
class BidLog {
 public:
  /// `graph` must outlive the log.
  explicit BidLog(const Graph& graph) : graph_(graph), offers_(graph.size()), refusals_(graph.size()) {}

  /// Notes an offer that would own `owned`.
  void add_offer(std::span<const NodeId> owned, const LosingBid& bid);
  void add_refusal(NodeId anchor, const RefusedBid& refusal);

  /// The best offer of each provider but `winner` for any op among `nodes`, best first.
  [[nodiscard]] std::vector<LosingBid> rivals(std::span<const NodeId> nodes, std::string_view winner) const;
  /// The distinct refusals that have their anchor among `nodes`.
  [[nodiscard]] std::vector<RefusedBid> refusals(std::span<const NodeId> nodes) const;

 private:
  const Graph& graph_;
  std::vector<std::vector<LosingBid>> offers_;
  std::vector<std::vector<RefusedBid>> refusals_;
};

}  // namespace sinter
