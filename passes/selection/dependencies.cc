#include "passes/selection/dependencies.h"

#include <algorithm>
#include <iterator>
#include <limits>

namespace sinter {
namespace {

constexpr std::size_t kNoOwner = std::numeric_limits<std::size_t>::max();

}  // namespace

Dependencies::Dependencies(const Graph& graph) : graph_(graph), owner_(graph.size(), kNoOwner), marks_(graph.size()) {}

void Dependencies::add(const Segment& segment, std::span<const NodeId> owned) {
  for (const NodeId id : owned) owner_[id] = inputs_.size();
  inputs_.push_back(segment.inputs);
  // Other nodes can reach the segment only through its outputs, and the graph's inputs lead nowhere.
  const auto last = std::find_if(segment.inputs.rbegin(), segment.inputs.rend(),
                                 [&](NodeId id) { return graph_[id].op != Op::kInput; });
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
  NodeId least = graph_.size();
  for (const NodeId id : sources) least = std::min(least, graph_[id].op == Op::kInput ? 0 : id);
  const auto next = climbs_.upper_bound(least);
  return next != climbs_.begin() && std::prev(next)->second >= least ? std::prev(next)->first : least;
}

bool Dependencies::waits_for(std::span<const NodeId> nodes, std::span<const NodeId> sources,
                             std::size_t max_steps) const {
  const std::uint64_t source = ++last_mark_;
  const std::uint64_t visited = ++last_mark_;
  for (const NodeId id : sources) marks_[id] = source;
  const NodeId floor = search_floor(sources);

  stack_.clear();
  // Pushes what has yet to be searched, and says whether a source is among `ids`.
  const auto reach = [&](std::span<const NodeId> ids, NodeId lowest) {
    for (const NodeId id : ids) {
      if (id < lowest || marks_[id] >= source) continue;
      marks_[id] = visited;
      stack_.push_back(id);
    }
    return std::ranges::any_of(ids, [&](NodeId id) { return marks_[id] == source; });
  };
  if (reach(nodes, 0)) return true;  // A start may be inside a segment, below the climb that its outputs make.
  for (std::size_t steps = 0; !stack_.empty();) {
    const NodeId id = stack_.back();
    stack_.pop_back();
    const std::span<const NodeId> before =
        owner_[id] == kNoOwner ? std::span<const NodeId>(graph_[id].operands) : inputs_[owner_[id]];
    steps += before.size();
    if (steps > max_steps || reach(before, floor)) return true;
  }
  return false;
}

}  // namespace sinter
