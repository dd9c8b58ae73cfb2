#include "passes/rewrite.h"

#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/types/span.h"

namespace sinter {
namespace {

/// All that decides a node's value. Slots are attributes, so distinct scalars stay apart, and so do the checks of
/// takes.
auto identity(const Node& node) {
  return std::tuple(node.op, node.dtype, node.strict, node.copy, node.repetition, absl::MakeConstSpan(node.shape),
                    absl::MakeConstSpan(node.operands), absl::MakeConstSpan(node.attributes));
}

struct HashByIdentity {
  std::size_t operator()(const Node* node) const { return absl::HashOf(identity(*node)); }
};

struct EqualByIdentity {
  bool operator()(const Node* a, const Node* b) const { return identity(*a) == identity(*b); }
};

}  // namespace

Renaming merge_duplicates(Graph& graph) {
  Renaming renaming(graph.size());
  absl::flat_hash_set<Node*, HashByIdentity, EqualByIdentity> seen(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    apply_renaming(node.operands, renaming);
    Node* first = *seen.insert(&node).first;
    first->held |= node.held;
    first->rounded |= node.rounded;
    first->dead &= node.dead;
    renaming[id] = static_cast<NodeId>(first - graph.nodes.data());
  }
  apply_renaming(graph.outputs, renaming);
  return renaming;
}

Renaming remove_unused(Graph& graph) {
  std::vector<bool> used(graph.size());
  for (const NodeId output : graph.outputs) used[output] = true;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!used[id]) continue;
    for (const NodeId operand : graph[id].operands) used[operand] = true;
  }

  Renaming renaming(graph.size(), kNoNode);
  NodeId kept = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!used[id]) continue;
    apply_renaming(graph[id].operands, renaming);
    if (kept != id) graph[kept] = std::move(graph[id]);
    renaming[id] = kept++;
  }
  graph.nodes.resize(kept);
  apply_renaming(graph.outputs, renaming);
  return renaming;
}

Renaming optimize(Graph& graph) {
  Renaming renaming = simplify(graph);
  apply_renaming(renaming, merge_duplicates(graph));
  apply_renaming(renaming, remove_unused(graph));
  return renaming;
}

}  // namespace sinter
