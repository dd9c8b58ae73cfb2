#include "passes/selection/run_order.h"

#include <cstddef>
#include <functional>
#include <queue>
#include <utility>

namespace sinter {

std::vector<Winner> in_run_order(const Graph& graph, std::vector<Winner> winners) {
  std::vector<std::size_t> producer(graph.size());
  for (std::size_t i = 0; i < winners.size(); ++i) {
    for (const NodeId output : winners[i].segment.outputs) producer[output] = i;
  }

  std::vector<std::vector<std::size_t>> readers(winners.size());
  std::vector<std::size_t> missing_inputs(winners.size());
  std::priority_queue<NodeId, std::vector<NodeId>, std::greater<>> ready;  // Each winner by its last output.
  for (std::size_t i = 0; i < winners.size(); ++i) {
    for (const NodeId input : winners[i].segment.inputs) {
      if (graph[input].op == Op::kInput) continue;
      readers[producer[input]].push_back(i);
      ++missing_inputs[i];
    }
    if (missing_inputs[i] == 0) ready.push(winners[i].segment.outputs.back());
  }

  std::vector<Winner> ordered;
  ordered.reserve(winners.size());
  while (!ready.empty()) {
    const std::size_t next = producer[ready.top()];
    ready.pop();
    ordered.push_back(std::move(winners[next]));
    for (const std::size_t reader : readers[next]) {
      if (--missing_inputs[reader] == 0) ready.push(winners[reader].segment.outputs.back());
    }
  }
  if (ordered.size() != winners.size()) throw Error(ErrorCode::kInternal, "the selected segments form a cycle");
  return ordered;
}

}  // namespace sinter
