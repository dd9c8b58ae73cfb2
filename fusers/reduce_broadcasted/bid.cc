#include "fusers/reduce_broadcasted/bid.h"

#include <algorithm>
#include <vector>

#include "fusers/kernels/lowering/small_rows.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

// The results that one workgroup takes when they lie side by side in memory.
constexpr std::int64_t kResultsPerColumnGroup = 16;
// A workgroup with this little to do ends within the time of a launch, however idle the rest of the device is.
constexpr std::int64_t kBriefPoints = 16384;
// The pieces of a row must be multiples of this for threads to have vectors. Without them, a short row is mostly
// index arithmetic and shuffles.
constexpr std::int64_t kLeastLanes = 4;
constexpr double kRaggedShortRowEfficiency = 0.5;

bool has_ragged_short_rows(const Graph& graph, const Offer& offer, const Node& reduction) {
  const auto is_ragged = [&](NodeId id) {
    const Node& node = graph[id];
    return node.op == Op::kConcat && std::ranges::any_of(node.operands, [&](NodeId piece) {
             const Shape& shape = graph[piece].shape;
             return element_count(Shape(shape.begin() + node.axis(), shape.end())) % kLeastLanes != 0;
           });
  };
  return small_row_count(graph, reduction) && std::ranges::any_of(offer.nodes, is_ragged);
}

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
  if (has_ragged_short_rows(auction.graph(), offer, node)) offer.efficiency *= kRaggedShortRowEfficiency;
  return offer;
}

}  // namespace sinter
