#include "passes/selection/appraiser.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "fusers/segment.h"

namespace sinter {
namespace {

// Two sums of the same times differ by far less than this share of either, and a real saving by far more.
constexpr double kRoundingError = 1e-9;

/// A node of the offer that is no output and that none of the others reads.
std::optional<NodeId> find_loose_end(const Graph& graph, const Offer& offer) {
  const std::vector<NodeId>& nodes = offer.nodes;
  std::vector<bool> is_read(nodes.size());
  for (std::size_t i = nodes.size(); i-- > 0;) {
    if (!is_read[i] && !is_among(offer.outputs, nodes[i])) return nodes[i];
    for (const NodeId operand : graph[nodes[i]].operands) {
      if (const auto position = position_of(nodes, operand)) is_read[*position] = true;
    }
  }
  return std::nullopt;
}

/// A barrier that is in the offer with one of its users.
std::optional<NodeId> find_crossed_barrier(const Graph& graph, const Offer& offer) {
  for (const NodeId id : offer.nodes) {
    for (const NodeId operand : graph[id].operands) {
      if (graph[operand].op == Op::kBarrier && is_among(offer.nodes, operand)) return operand;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_fault(const Auction& auction, const Offer& offer) {
  if (offer.outputs.empty()) return "it has no output";
  for (const NodeId id : offer.nodes) {
    if (id >= auction.graph().size()) return absl::StrCat("%", id, " is not in the graph");
    if (!auction.is_open(id)) return absl::StrCat("%", id, " is not open");
  }
  for (const NodeId id : offer.outputs) {
    if (!is_among(offer.nodes, id)) return absl::StrCat("the output %", id, " is not among its nodes");
  }
  if (const auto id = find_loose_end(auction.graph(), offer)) return absl::StrCat("%", *id, " leads to no output");
  if (const auto id = find_crossed_barrier(auction.graph(), offer)) {
    return absl::StrCat("it fuses across the barrier %", *id);
  }
  if (!std::isfinite(offer.efficiency) || offer.efficiency <= 0) return "its efficiency is not a positive number";
  if (offer.seconds && (!std::isfinite(*offer.seconds) || *offer.seconds < 0))
    return "its time is negative or not finite";
  return std::nullopt;
}

double time_saved(double before, double after) {
  const double saved = before - after;
  return std::abs(saved) <= kRoundingError * before ? 0 : saved;
}

Appraiser::Appraiser(const AuctionState& auction) : auction_(auction), alone_(auction.graph().size()) {
  const Graph& graph = auction.graph();
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::kInput) alone_[id] = seconds(offer_alone(graph, id, [](NodeId) { return true; }));
  }
}

double Appraiser::seconds(const Offer& offer) const {
  if (offer.seconds) return *offer.seconds;
  return auction_.costs().seconds(CostModel::work(auction_.graph(), offer.nodes, offer.outputs), offer.efficiency);
}

double Appraiser::score(const Segment& segment, std::span<const NodeId> owned, double seconds) const {
  const auto is_free = [&](NodeId id) { return is_view_or_fill(auction_.graph()[id]) && !auction_.is_demanded(id); };
  double one_by_one = 0;
  for (const NodeId id : owned) {
    if (!is_free(id)) one_by_one += alone_[id];
  }
  for (const NodeId id : segment.inputs) {
    if (is_free(id) && auction_.is_open(id)) seconds += alone_[id];
  }
  return time_saved(one_by_one, seconds);
}

// A node's share is the mean of its open users' shares: 1 for a user that is owned, and 0 for one outside.
double Appraiser::prospect(const Segment& segment, std::span<const NodeId> owned) const {
  const std::vector<NodeId>& nodes = segment.nodes;
  if (owned.size() == nodes.size()) return 0;
  std::vector<double> shares(nodes.size());
  double total = 0;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const Node& node = auction_.graph()[nodes[i]];
    if (is_among(owned, nodes[i])) {
      shares[i] = 1;
    } else {
      shares[i] = auction_.is_demanded(nodes[i]) ? 0 : shares[i] / auction_.open_users(nodes[i]);
      if (!is_view_or_fill(node)) total += shares[i] * alone_[nodes[i]];
    }
    for (const NodeId operand : distinct_operands(node)) {
      if (const auto position = position_of(nodes, operand)) shares[*position] += shares[i];
    }
  }
  return total;
}

double Appraiser::unfused_seconds() const {
  const Graph& graph = auction_.graph();
  std::vector<NodeId> outputs = graph.outputs;
  sort_and_deduplicate(outputs);
  double total = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_view_or_fill(graph[id]) || is_among(outputs, id)) total += alone_[id];
  }
  return total;
}

}  // namespace sinter
