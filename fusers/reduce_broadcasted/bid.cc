#include "fusers/reduce_broadcasted/bid.h"

#include <algorithm>
#include <vector>

#include "sinter/fusion.h"

namespace sinter {
namespace {

// The results that one workgroup takes when they lie side by side in memory.
constexpr std::int64_t kResultsPerColumnGroup = 16;
// A workgroup with this little to do ends within the time of a launch, however idle the rest of the device is.
constexpr std::int64_t kBriefPoints = 16384;

bool broadcasts_back(const Graph& graph, const Offer& offer) {
  std::vector<NodeId> reduced;  // The nodes that depend on a reduction, ascending like the offer's.
  for (const NodeId id : offer.nodes) {
    const Node& node = graph[id];
    const auto is_reduced = [&](NodeId operand) { return std::ranges::binary_search(reduced, operand); };
    if (node.op_class() != OpClass::kReduction && std::ranges::none_of(node.operands, is_reduced)) continue;
    if (node.op == Op::kView && node.elements() > graph.operand(node).elements()) return true;
    reduced.push_back(id);
  }
  return false;
}

// Each result is the work of a single workgroup or cluster, where a plain reduction can be split among many.
double occupancy(const Auction& auction, const Node& reduction) {
  const Shape& shape = auction.graph().operand(reduction).shape;
  auto innermost = static_cast<int>(shape.size()) - 1;
  while (innermost > 0 && shape[innermost] == 1) --innermost;
  const std::int64_t results = reduction.elements();
  const std::int64_t groups =
      reduction.reduces(innermost)
          ? results * auction.costs().workgroups_per_row(results, element_count(shape) / results)
          : std::max<std::int64_t>(1, results / kResultsPerColumnGroup);
  return element_count(shape) / groups <= kBriefPoints ? 1 : auction.costs().occupancy(groups);
}

}  // namespace

Bid bid_reduce_broadcasted(const Auction& auction, NodeId anchor) {
  const Node& node = auction.graph()[anchor];
  if (node.op_class() != OpClass::kReduction) return Pass{};
  Offer offer = grow_segment(auction, anchor, AfterReduction::kBroadcastBack);
  if (!broadcasts_back(auction.graph(), offer))
    return Refusal{"the result is not broadcast back over the reduced axes"};
  offer.efficiency = occupancy(auction, node);
  return offer;
}

}  // namespace sinter
