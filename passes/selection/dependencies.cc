#include "passes/selection/dependencies.h"

#include <algorithm>
#include <functional>
#include <iterator>

namespace sinter {

Dependencies::Dependencies(const Graph& graph) : marks_(graph.size()) {
  before_.reserve(graph.size());
  is_input_.reserve(graph.size());
  for (const Node& node : graph.nodes) {
    before_.push_back(append(node.operands));
    is_input_.push_back(node.op == Op::kInput ? 1 : 0);
  }
}

Dependencies::Run Dependencies::append(std::span<const NodeId> ids) {
  const Run run{static_cast<std::uint32_t>(edges_.size()), static_cast<std::uint32_t>(ids.size())};
  for (const NodeId id : ids) edges_.push_back(id);
  if (ids.size() > 1) std::sort(edges_.begin() + run.first, edges_.end(), std::greater());
  return run;
}

void Dependencies::add(const Segment& segment, std::span<const NodeId> owned) {
  const Run inputs = append(segment.inputs);
  for (const NodeId id : owned) before_[id] = inputs;
  // Other nodes can reach the segment only through its outputs, and the graph's inputs lead nowhere.
  const auto last =
      std::find_if(segment.inputs.rbegin(), segment.inputs.rend(), [&](NodeId id) { return is_input_[id] == 0; });
  if (last != segment.inputs.rend() && *last > segment.outputs.front()) add_climb(segment.outputs.front(), *last);
}

void Dependencies::add_climb(NodeId first, NodeId last) {
  auto next = climbs_.upper_bound(last);
  while (next != climbs_.begin() && std::prev(next)->second >= first) {
    const auto overlapping = std::prev(next);
    first = std::min(first, overlapping->first);
    last = std::max(last, overlapping->second);
    next = climbs_.erase(overlapping);
  }
  climbs_.emplace_hint(next, first, last);
}

NodeId Dependencies::search_floor(std::span<const NodeId> sources) const {
  auto least = static_cast<NodeId>(before_.size());
  for (const NodeId id : sources) least = std::min(least, is_input_[id] != 0 ? 0 : id);
  const auto next = climbs_.upper_bound(least);
  return next != climbs_.begin() && std::prev(next)->second >= least ? std::prev(next)->first : least;
}

// The order of the search does not change its answer. It takes the lowest operand first, which in a network is the
// residual connection that passes a whole layer at one step.
bool Dependencies::waits_for(std::span<const NodeId> nodes, std::span<const NodeId> sources,
                             std::size_t max_steps) const {
  const std::uint64_t source = ++last_mark_;
  const std::uint64_t visited = ++last_mark_;
  for (const NodeId id : sources) marks_[id] = source;
  const NodeId floor = search_floor(sources);

  stack_.clear();
  // Pushes what has yet to be searched, and says whether a source is among `ids`.
  const auto reach = [&](std::span<const NodeId> ids, NodeId lowest) {
    bool found = false;
    for (const NodeId id : ids) {
      found |= marks_[id] == source;
      if (id < lowest || marks_[id] >= source) continue;
      marks_[id] = visited;
      stack_.push_back(id);
    }
    return found;
  };
  if (reach(nodes, 0)) return true;  // A start may be inside a segment, below the climb that its outputs make.
  for (std::size_t steps = 0; !stack_.empty();) {
    const Run before = before_[stack_.back()];
    stack_.pop_back();
    steps += before.count;
    if (steps > max_steps || reach(std::span(edges_).subspan(before.first, before.count), floor)) return true;
  }
  return false;
}

}  // namespace sinter
