// Who reads each node of a graph.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "sinter/graph.h"

namespace sinter {

/// The use lists of a graph, as it was when they were made.
class Users {
 public:
  explicit Users(const Graph& graph);

  /// The nodes that have `node` as an operand, each once, in ascending order.
  [[nodiscard]] std::span<const NodeId> of(NodeId node) const {
    return std::span(users_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }

 private:
  std::vector<std::size_t> starts_;
  std::vector<NodeId> users_;
};

/// The node's operands, each once, in ascending order.
SmallVector<NodeId, 3> distinct_operands(const Node& node);

}  // namespace sinter
