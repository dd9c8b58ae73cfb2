#include "fusers/segment.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "sinter/error.h"

namespace sinter {

void throw_missing_node(const Graph& graph, NodeId id) {
  throw Error(ErrorCode::kInvalidArgument, absl::StrCat("there is no node ", id, " in a graph of ", graph.size()));
}

void sort_and_deduplicate(std::vector<NodeId>& ids) {
  if (!std::is_sorted(ids.begin(), ids.end())) std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

Segment make_segment(const Graph& graph, const Offer& offer) {
  Segment segment{.nodes = offer.nodes, .outputs = offer.outputs};
  sort_and_deduplicate(segment.nodes);
  sort_and_deduplicate(segment.outputs);
  for (const NodeId id : segment.nodes) {
    const Node& node = graph[id];
    if (node.op == Op::kScalar) segment.scalars.push_back(id);
    if (checks_indices(node.op)) segment.checks.push_back(id);
    for (const NodeId operand : node.operands) {
      if (!is_among(segment.nodes, operand)) segment.inputs.push_back(operand);
    }
  }
  sort_and_deduplicate(segment.inputs);
  return segment;
}

bool is_pad(const Graph& graph, const Node& node) {
  const auto is_value = [&](NodeId id) { return graph[id].op == Op::kView || !is_view_or_fill(graph[id]); };
  return node.op == Op::kConcat && std::ranges::count_if(node.operands, is_value) <= 1;
}

Offer offer_alone(const Graph& graph, NodeId id, absl::FunctionRef<bool(NodeId)> is_open) {
  Offer offer{.nodes = {id}, .outputs = {id}};
  for (NodeId operand : graph[id].operands) {
    for (int length = 0; length < kMaxViewChain && is_view_or_fill(graph[operand]) && is_open(operand); ++length) {
      if (graph[operand].copy) break;
      offer.nodes.push_back(operand);
      if (graph[operand].op != Op::kView) break;
      operand = graph[operand].operands[0];
    }
  }
  sort_and_deduplicate(offer.nodes);
  return offer;
}

}  // namespace sinter
