#include "passes/selection/auction_state.h"

#include <algorithm>
#include <cstddef>
#include <limits>

namespace sinter {
namespace {

// A fuser may ask about every node that it considers, so each answer must take bounded time.
constexpr std::size_t kMaxQuerySteps = 4096;

}  // namespace

AuctionState::AuctionState(const Graph& graph, const CostModel& costs)
    : graph_(graph),
      costs_(costs),
      users_(graph),
      dependencies_(graph),
      nodes_(graph.size()),
      owned_users_(graph.size()) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    nodes_[id].open = graph[id].op != Op::kInput;
    nodes_[id].demanded = graph[id].copy || graph[id].op == Op::kBarrier;
    nodes_[id].open_users = static_cast<std::uint32_t>(users_.of(id).size());
  }
  for (const NodeId output : graph.outputs) nodes_[output].demanded = true;
}

bool AuctionState::waits_for(std::span<const NodeId> nodes, std::span<const NodeId> sources) const {
  for (const NodeId id : nodes) checked_node(graph_, id);
  for (const NodeId id : sources) checked_node(graph_, id);
  return dependencies_.waits_for(nodes, sources, kMaxQuerySteps);
}

bool AuctionState::changed_since(std::span<const NodeId> nodes, std::uint32_t time) const {
  return std::any_of(nodes.begin(), nodes.end(), [&](NodeId id) { return nodes_[id].changed_at > time; });
}

// Counting users rather than walking their lists keeps this cheap for a constant that thousands of ops share.
std::vector<NodeId> AuctionState::would_own(const Segment& segment) const {
  std::vector<NodeId> owned;
  owned.reserve(segment.nodes.size());
  for (auto id = segment.nodes.rbegin(); id != segment.nodes.rend(); ++id) {
    const bool needed_outside = nodes_[*id].demanded || owned_users_[*id] < nodes_[*id].open_users;
    owned_users_[*id] = 0;
    if (needed_outside && !is_among(segment.outputs, *id)) continue;
    owned.push_back(*id);
    for (const NodeId operand : distinct_operands(graph_[*id])) ++owned_users_[operand];
  }
  for (const NodeId id : segment.inputs) owned_users_[id] = 0;
  std::reverse(owned.begin(), owned.end());
  return owned;
}

bool AuctionState::would_close_cycle(const Segment& segment) const {
  // A sole output waits for all the inputs already, so a cycle through it would have been there before.
  return segment.outputs.size() > 1 &&
         dependencies_.waits_for(segment.inputs, segment.outputs, std::numeric_limits<std::size_t>::max());
}

void AuctionState::begin(Round round) {
  if (round != round_) ++time_;
  round_ = round;
}

void AuctionState::award(const Segment& segment, std::span<const NodeId> owned) {
  ++time_;
  for (const NodeId id : owned) {
    nodes_[id].open = false;
    nodes_[id].changed_at = time_;
    for (const NodeId operand : distinct_operands(graph_[id])) --nodes_[operand].open_users;
  }
  for (const NodeId id : segment.inputs) {
    if (nodes_[id].demanded) continue;
    nodes_[id].demanded = true;
    nodes_[id].changed_at = time_;
  }
  dependencies_.add(segment, owned);
}

}  // namespace sinter
