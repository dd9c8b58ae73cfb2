#include "ir/graph/users.h"

#include <algorithm>
#include <numeric>

namespace sinter {

SmallVector<NodeId, 3> distinct_operands(const Node& node) {
  SmallVector<NodeId, 3> operands = node.operands;
  if (operands.size() < 2) return operands;
  if (operands.size() == 2 && operands[0] > operands[1]) std::swap(operands[0], operands[1]);
  if (operands.size() > 2) std::sort(operands.begin(), operands.end());
  operands.resize(std::unique(operands.begin(), operands.end()) - operands.begin());
  return operands;
}

Users::Users(const Graph& graph) : starts_(graph.nodes.size() + 1) {
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : distinct_operands(node)) ++starts_[operand];
  }
  // Each entry is now the end of its list. Filling the lists from the back moves it to the start.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  users_.resize(starts_.back());
  for (NodeId user = graph.size(); user-- > 0;) {
    for (const NodeId operand : distinct_operands(graph[user])) users_[--starts_[operand]] = user;
  }
}

}  // namespace sinter
