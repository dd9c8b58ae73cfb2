// The offer of a whole attention, or of a chain, and what it is worth.
#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "fusers/kernels/growth/growth.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/segment.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

// Of an attention's estimated time.
constexpr double kMostScoreCredit = 0.25;

// Scores grow with the square of the length, so a close contest should not store them. But in the cost model arithmetic
// hides their traffic altogether, and each tile of a wide head pays for the entries again. This undoes both.
double credit_for_memory(const Auction& auction, NodeId anchor, const Offer& offer) {
  const Graph& graph = auction.graph();
  const CostModel& costs = auction.costs();
  const auto busy = [&](const Work& work) {
    return costs.seconds(work, offer.efficiency) - costs.device().launch_seconds;
  };
  const auto from_anchor = [&](const std::vector<NodeId>& ids) {
    return std::span(std::ranges::lower_bound(ids, anchor), ids.end());
  };
  const NodeId entries = graph[anchor].operands[0];
  const std::span to_entries(offer.nodes.begin(), std::ranges::upper_bound(offer.nodes, entries));

  const Work counted = CostModel::work(graph, offer.nodes, offer.outputs);
  Work once = counted;
  once.flops =
      std::min(counted.flops, CostModel::work(graph, to_entries, {&entries, 1}).flops +
                                  CostModel::work(graph, from_anchor(offer.nodes), from_anchor(offer.outputs)).flops);
  const double spared = 2.0 * static_cast<double>(graph[entries].bytes()) / costs.device().bytes_per_second;
  return busy(counted) / busy(once) * (1 + std::min(spared / busy(once), kMostScoreCredit));
}

}  // namespace

Bid grow_attention(const Auction& auction, NodeId anchor) {
  const Graph& graph = auction.graph();
  const auto attention =
      find_attention(graph, graph[checked_node(graph, anchor)], [&](NodeId id) { return auction.is_open(id); });
  if (!attention) return Pass{};
  if (auto misfit = attention_misfit(attention->extents, attention->scores.size(), auction.costs().device()))
    return Refusal{std::move(*misfit)};
  if (auto obstacle = attention_obstacle(auction, anchor, *attention)) return Refusal{std::move(*obstacle)};
  std::optional<Offer> grown = grow_around(auction, anchor, *attention);
  if (!grown) return Refusal{"the ops on the scores are too many for one kernel"};
  Offer offer = std::move(*grown);
  if (auction.costs().device().target.kind != DeviceKind::kCpu) {
    offer.efficiency = gpu_attention_efficiency(graph, offer, attention->scores, auction.costs());
  }
  offer.efficiency *= credit_for_memory(auction, anchor, offer);
  return offer;
}

}  // namespace sinter
