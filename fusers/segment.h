// Lists of nodes in ascending order, and the smallest segment that computes an op.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sinter/provider.h"

namespace sinter {

/// Views that do not compose nest their index arithmetic, so a longer chain of them is cut, and stored on the way.
inline constexpr int kMaxViewChain = 8;

/// Puts `ids` in ascending order, each once.
void sort_and_deduplicate(std::vector<NodeId>& ids);

/// Whether `id` is in the ascending list.
inline bool is_among(std::span<const NodeId> ascending, NodeId id) {
  return std::binary_search(ascending.begin(), ascending.end(), id);
}

/// Whether the node needs no kernel of its own, since any reader can work it out from an index.
/// Scalars, constants and iotas are the fills.
inline bool is_view_or_fill(const Node& node) {
  return node.op == Op::kView || (node.op_class() == OpClass::kSource && node.op != Op::kInput);
}

/// Whether the node is a concat of fills and at most one other value. It costs its reader a test for each element.
bool is_pad(const Graph& graph, const Node& node);

/// The offer that runs one node by itself, with the open views and fills that it reads.
Offer offer_alone(const Graph& graph, NodeId id, absl::FunctionRef<bool(NodeId)> is_open);

}  // namespace sinter
