// The offer of a whole attention, or of a chain, and what it is worth.
#include <algorithm>
#include <optional>
#include <utility>

#include "fusers/kernels/growth/growth.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

// Of an attention's estimated time.
constexpr double kMostScoreCredit = 0.25;

}  // namespace

Bid grow_attention(const Auction& auction, NodeId anchor) {
  const Graph& graph = auction.graph();
  const auto attention = find_attention(graph, graph[anchor], [&](NodeId id) { return auction.is_open(id); });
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
  // In the cost model arithmetic hides traffic altogether, which would leave it to chance whether the scores of a large
  // head are stored. So the offer is credited with writing and reading them.
  const CostModel& costs = auction.costs();
  const double busy = costs.seconds(CostModel::work(graph, offer.nodes, offer.outputs), offer.efficiency) -
                      costs.device().launch_seconds;
  const double spared =
      2.0 * static_cast<double>(graph.operand(graph[anchor]).bytes()) / costs.device().bytes_per_second;
  offer.efficiency *= 1 + std::min(spared / busy, kMostScoreCredit);
  return offer;
}

}  // namespace sinter
