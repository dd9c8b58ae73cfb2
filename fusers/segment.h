// Lists of nodes in ascending order, and the smallest segment that computes an op.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sinter/provider.h"

namespace sinter {

/// Views that do not compose nest their index arithmetic, so a longer chain of them is cut, and stored on the way.
inline constexpr int kMaxViewChain = 8;

[[noreturn]] void throw_missing_node(const Graph& graph, NodeId id);

/// `id`, which a provider has given. Throws `kInvalidArgument` if the graph has no such node.
inline NodeId checked_node(const Graph& graph, NodeId id) {
  if (id >= graph.size()) throw_missing_node(graph, id);
  return id;
}

/// Puts `ids` in ascending order, each once.
void sort_and_deduplicate(std::vector<NodeId>& ids);

/// Where `id` is in the ascending list. Planning spends much of its time here. A segment's later nodes are mostly
/// consecutive, so that is tried first; the search that follows has no branch to mispredict.
inline std::optional<std::size_t> position_of(std::span<const NodeId> ascending, NodeId id) {
  if (ascending.empty() || id < ascending.front() || id > ascending.back()) return std::nullopt;
  const std::size_t guess = ascending.size() - 1 - std::min<std::size_t>(ascending.back() - id, ascending.size() - 1);
  if (ascending[guess] == id) return guess;
  std::size_t first = 0;
  for (std::size_t count = ascending.size(); count > 1; count -= count / 2) {
    first += (count / 2) * static_cast<std::size_t>(ascending[first + (count / 2)] <= id);
  }
  return ascending[first] == id ? std::optional(first) : std::nullopt;
}

/// Whether `id` is in the ascending list.
inline bool is_among(std::span<const NodeId> ascending, NodeId id) { return position_of(ascending, id).has_value(); }

/// Whether the node needs no kernel of its own, since any reader can work it out from an index.
/// Scalars, constants and iotas are the fills.
inline bool is_view_or_fill(const Node& node) {
  return node.op == Op::kView || (node.op_class() == OpClass::kSource && node.op != Op::kInput);
}

/// Whether the node is an elementwise op that can share a kernel with its users, as a barrier cannot.
inline bool is_plain_elementwise(const Node& node) {
  return node.op_class() == OpClass::kElementwise && node.op != Op::kBarrier;
}

/// Whether the node is a cast to a larger dtype.
inline bool widens(const Graph& graph, const Node& node) {
  return node.op == Op::kCast && item_size(node.dtype) > item_size(graph.operand(node).dtype);
}

/// The dtype in which a backend declares the node's op: that of its values, which in a where follow the condition.
inline DType declared_dtype(const Graph& graph, const Node& node) {
  return node.operands.empty() ? node.dtype : graph.operand(node, node.op == Op::kWhere ? 1 : 0).dtype;
}

/// Whether the node is a concat of fills and at most one other value. It costs its reader a test for each element.
bool is_pad(const Graph& graph, const Node& node);

/// The offer that runs one node by itself, with the open views and fills that it reads.
Offer offer_alone(const Graph& graph, NodeId id, absl::FunctionRef<bool(NodeId)> is_open);

}  // namespace sinter
