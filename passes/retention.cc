#include "passes/retention.h"

#include <algorithm>

namespace sinter {
namespace {

bool rounding_shows(const Node& node) {
  return node.op_class() >= OpClass::kElementwise &&
         (is_half(node.dtype) || (node.op == Op::kMultiply && is_floating(node.dtype)));
}

}  // namespace

Retention find_retention(const Graph& original, const Renaming& renaming, const Renaming& makers, const Graph& graph,
                         std::span<const NodeId> stored) {
  std::vector<bool> is_stored(graph.size());
  for (const NodeId id : stored) is_stored[id] = true;
  std::vector<bool> is_output(original.size());
  for (const NodeId id : original.outputs) is_output[id] = true;

  Retention retention;
  std::vector<bool> may_be_read_later(original.size());
  for (NodeId id = original.size(); id-- > 0;) {
    const Node& node = original[id];
    const NodeId current = renaming[id];
    const bool is_input = current != kNoNode && graph[current].op == Op::kInput;
    const bool in_memory = is_input || (current != kNoNode && is_stored[current]);
    if (is_output[id] || (node.held && node.op != Op::kInput && in_memory)) {
      retention.delivered.push_back({id, current});
      if (is_input) retention.preserved_inputs.insert(graph[current].slot());
    } else if (node.op == Op::kInput) {
      if (!node.dead || node.held || may_be_read_later[id]) retention.preserved_inputs.insert(node.slot());
    } else if (node.held || may_be_read_later[id]) {
      for (const NodeId operand : node.operands) may_be_read_later[operand] = true;
      if (makers[id] != kNoNode && graph[makers[id]].rounded && rounding_shows(node)) retention.rounded.push_back(id);
    }
  }
  std::reverse(retention.delivered.begin(), retention.delivered.end());
  return retention;
}

}  // namespace sinter
