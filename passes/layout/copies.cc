#include "passes/layout/copies.h"

#include <algorithm>
#include <cstddef>

#include "absl/container/flat_hash_set.h"
#include "fusers/segment.h"
#include "ir/archive.h"

namespace sinter {
namespace {

// Room for a weight's views and casts, or a batch norm's statistics, in a kernel that any device can hold.
constexpr std::size_t kMostNodes = 20;

Offer offer_with_producers(const Graph& graph, NodeId copy) {
  Offer offer{.nodes = {copy}, .outputs = {copy}};
  for (std::size_t next = 0; next < offer.nodes.size(); ++next) {
    for (const NodeId operand : graph[offer.nodes[next]].operands) {
      const Node& node = graph[operand];
      const bool fits = is_view_or_fill(node) || node.op == Op::kConcat || node.op_class() == OpClass::kElementwise;
      const bool is_stored = node.copy || node.op == Op::kBarrier;
      if (fits && !is_stored && offer.nodes.size() < kMostNodes && std::ranges::count(offer.nodes, operand) == 0) {
        offer.nodes.push_back(operand);
      }
    }
  }
  sort_and_deduplicate(offer.nodes);
  return offer;
}

/// All that decides the segment's result besides its inputs' bytes, in terms that do not depend on the rest of the
/// graph.
Bytes describe(const Graph& graph, const Segment& segment) {
  std::vector<NodeId> values = segment.inputs;
  values.insert(values.end(), segment.nodes.begin(), segment.nodes.end());
  ArchiveWriter write;
  write(segment.inputs.size());
  for (const NodeId id : segment.inputs) write(graph[id].dtype, graph[id].shape);
  for (const NodeId id : segment.nodes) {
    const Node& node = graph[id];
    write(node.op, node.dtype, node.shape, node.attributes, node.strict, node.rounded);
    for (const NodeId operand : node.operands) write(std::ranges::find(values, operand) - values.begin());
  }
  return write.take();
}

}  // namespace

std::vector<Commission> commission_copies(const Graph& graph, std::span<const CopyToKeep> copies) {
  std::vector<Commission> commissions;
  commissions.reserve(copies.size());
  for (const auto& [id, bidder] : copies) commissions.push_back({bidder, offer_with_producers(graph, id)});
  return commissions;
}

void mark_kept_steps(const Graph& graph, std::span<const CopyToKeep> copies, std::span<const Winner> winners,
                     const Retention& retention, std::span<Step> steps) {
  absl::flat_hash_set<NodeId> wanted;
  for (const CopyToKeep& copy : copies) wanted.insert(copy.node);
  for (const Retention::Value& value : retention.delivered) wanted.erase(value.current);

  absl::flat_hash_set<NodeId> kept;
  const auto lasts = [&](NodeId id) { return graph[id].op == Op::kInput || kept.contains(id); };
  for (std::size_t i = 0; i < winners.size(); ++i) {
    const Segment& segment = winners[i].segment;
    if (wanted.contains(segment.outputs.front()) && segment.scalars.empty() && !segment.inputs.empty() &&
        std::ranges::all_of(segment.inputs, lasts)) {
      steps[i].keep_as = describe(graph, segment);
      kept.insert(segment.outputs.front());
    }
  }
}

}  // namespace sinter
