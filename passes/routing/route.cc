#include "passes/routing/route.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "fusers/segment.h"
#include "passes/calls.h"

namespace sinter {
namespace {

class Cutter {
 public:
  Cutter(Route& route, std::span<const Site> sites)
      : route_(route), graph_(route.graph), sites_(sites), is_needed_(graph_.size()), levels_(graph_.size()) {
    Placement placement = place(graph_, sites);
    site_of_ = std::move(placement.sites);
    route.reasons = std::move(placement.routes);
  }

  void run() {
    find_needed();
    // A node's level is the most moves on any way to it. Those of one level and site can run together.
    std::map<Stage, std::vector<NodeId>> stages;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!is_needed_[id] || graph_[id].op == Op::kInput) continue;
      for_each_source(id, [&](NodeId source) {
        levels_[id] = std::max(levels_[id], levels_[source] + (site_of_[source] != site_of_[id] ? 1 : 0));
      });
      stages[stage_of(id)].push_back(id);
      if (is_view_or_fill(graph_[id]) && !sites_[kHome].has(graph_, id)) explain_view_or_fill(id);
    }
    const std::vector<bool> is_stored = find_stored();
    for (const auto& [stage, nodes] : stages) add_part(stage.second, nodes, is_stored);
    for (const NodeId output : graph_.outputs) bring(output, kHome, route_.last_moves);
  }

 private:
  /// A level and a site.
  using Stage = std::pair<int, std::size_t>;

  [[nodiscard]] Stage stage_of(NodeId id) const { return {levels_[id], site_of_[id]}; }

  // Whether a user on this site computes the node for itself. A slice is better taken before the move than after.
  [[nodiscard]] bool follows_user(NodeId id, std::size_t site) const {
    const Node& node = graph_[id];
    if (!is_view_or_fill(node) || !sites_[site].has(graph_, id)) return false;
    if (node.op != Op::kView || site_of_[id] == site || site_of_[id] != site_of_[node.operands[0]]) return true;
    return node.bytes() >= graph_.operand(node).bytes();
  }

  // Calls `visit` with each value that the node reads, directly or through the views that follow it.
  template <typename Visit>
  void for_each_source(NodeId id, const Visit& visit) const {
    for (NodeId operand : graph_[id].operands) {
      while (graph_[operand].op == Op::kView && follows_user(operand, site_of_[id]))
        operand = graph_[operand].operands[0];
      if (!follows_user(operand, site_of_[id])) visit(operand);
    }
  }

  void find_needed() {
    for (const NodeId output : graph_.outputs) is_needed_[output] = true;
    for (NodeId id = graph_.size(); id-- > 0;) {
      if (is_needed_[id]) for_each_source(id, [&](NodeId source) { is_needed_[source] = true; });
    }
  }

  [[nodiscard]] std::vector<bool> find_stored() const {
    std::vector<bool> is_stored(graph_.size());
    for (const NodeId output : graph_.outputs) is_stored[output] = true;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!is_needed_[id]) continue;
      for_each_source(id, [&](NodeId source) {
        if (stage_of(source) != stage_of(id)) is_stored[source] = true;
      });
    }
    return is_stored;
  }

  void explain_view_or_fill(NodeId id) {
    const Site& site = sites_[site_of_[id]];
    route_.reasons.push_back({.lacking = sites_[kHome].lack(graph_, id),
                              .location = graph_[id].location,
                              .ops = 1,
                              .device = site.device,
                              .seconds = move_seconds(site, sites_[kHome], static_cast<double>(graph_[id].bytes()))});
  }

  void bring(NodeId id, std::size_t site, std::vector<Move>& moves) {
    if (site_of_[id] != site && moved_.emplace(id, site).second) moves.push_back({id, site_of_[id], site});
  }

  void add_part(std::size_t site, const std::vector<NodeId>& own, const std::vector<bool>& is_stored) {
    Part& part = route_.parts.emplace_back(Part{.site = site});
    std::vector<NodeId> computed = own;
    for (const NodeId id : own) {
      for (NodeId operand : graph_[id].operands) {
        for (; follows_user(operand, site); operand = graph_[operand].operands[0]) {
          computed.push_back(operand);
          if (graph_[operand].op != Op::kView) break;
        }
      }
    }
    sort_and_deduplicate(computed);

    absl::flat_hash_map<NodeId, NodeId> local;
    const auto append = [&](NodeId id, Node node) {
      local[id] = part.graph.size();
      part.graph.nodes.push_back(std::move(node));
    };
    for (const NodeId id : computed) {
      Node node = graph_[id];
      for (NodeId& operand : node.operands) {
        if (!local.contains(operand)) {
          append(operand, {.dtype = graph_[operand].dtype,
                           .shape = graph_[operand].shape,
                           .attributes = {std::ssize(part.inputs)}});
          part.inputs.push_back(operand);
          bring(operand, site, part.moves);
        }
        operand = local[operand];
      }
      if (node.op == Op::kScalar || checks_indices(node.op)) {
        std::vector<std::uint32_t>& slots = node.op == Op::kScalar ? part.scalars : part.checks;
        slots.push_back(node.slot());
        node.attributes.back() = std::ssize(slots) - 1;
      }
      append(id, std::move(node));
    }
    for (const NodeId id : own) {
      if (!is_stored[id]) continue;
      part.outputs.push_back(id);
      part.graph.outputs.push_back(local[id]);
    }
  }

  Route& route_;
  const Graph& graph_;
  std::span<const Site> sites_;
  // By node. One that is needed is computed on its own site, or is an input.
  std::vector<std::size_t> site_of_;
  std::vector<bool> is_needed_;
  std::vector<int> levels_;
  std::set<std::pair<NodeId, std::size_t>> moved_;
};

}  // namespace

void settle_at_home(Graph& graph, const Site& home) {
  std::vector<bool> takes_kernel(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    takes_kernel[id] = graph[id].op == Op::kEither && home.has(graph, graph[id].operands[1]);
  }
  settle_calls(graph, [&](NodeId id) { return takes_kernel[id]; });
  optimize(graph);
}

Route find_route(Graph graph, std::span<const Site> sites) {
  for (Node& node : graph.nodes) node.held = node.dead = false;
  settle_at_home(graph, sites[kHome]);
  Route route{.graph = std::move(graph)};
  Cutter(route, sites).run();
  return route;
}

}  // namespace sinter
