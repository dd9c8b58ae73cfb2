#include "passes/routing/placement.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "fusers/segment.h"
#include "passes/explanation/phrases.h"

namespace sinter {
namespace {

// A device is short of memory if the work would leave it less than this share of all that it has.
constexpr double kHeadroom = 0.05;

class Placer {
 public:
  Placer(const Graph& graph, std::span<const Site> sites)
      : graph_(graph), sites_(sites), source_(graph.size()), leader_(graph.size()), takers_(graph.size()) {
    std::iota(leader_.begin(), leader_.end(), 0);
    placement_.sites.resize(graph.size(), kHome);
  }

  Placement run() {
    for (NodeId id = 0; id < graph_.size(); ++id) join_group(id);
    find_leavers();
    std::map<NodeId, std::vector<NodeId>> groups;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!takers_[id].empty()) groups[leader_of(id)].push_back(id);
    }
    for (const auto& [leader, group] : groups) place_group(group);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_view_or_fill(graph_[id])) place_view_or_fill(id);
    }
    return std::move(placement_);
  }

 private:
  NodeId leader_of(NodeId id) {
    while (leader_[id] != id) id = leader_[id] = leader_[leader_[id]];
    return id;
  }

  // Neighbours are of one group if the same sites have them.
  void join_group(NodeId id) {
    const Node& node = graph_[id];
    source_[id] = node.op == Op::kView ? source_[node.operands[0]] : id;
    if (is_view_or_fill(node) || sites_[kHome].has(graph_, id)) return;
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      if (site != kHome && sites_[site].has(graph_, id)) takers_[id].push_back(site);
    }
    if (takers_[id].empty()) fail(id);
    for (const NodeId operand : node.operands) {
      if (takers_[source_[operand]] != takers_[id]) continue;
      const NodeId mine = leader_of(id);
      const NodeId other = leader_of(source_[operand]);
      leader_[std::max(mine, other)] = std::min(mine, other);
    }
  }

  [[noreturn]] void fail(NodeId id) const {
    std::string message = absl::StrCat(std::string(graph_[id].tag), ": no attached device can run it");
    for (const Site& site : sites_)
      absl::StrAppend(&message, "; ", to_string(site.device), " lacks ", site.lack(graph_, id));
    const std::string source = source_text(graph_[id].location);
    throw Error(ErrorCode::kUnsupported, source.empty() ? message : absl::StrCat(message, "; at ", source));
  }

  void find_leavers() {
    leaves_.resize(graph_.size());
    for (const NodeId output : graph_.outputs) leaves_[source_[output]] = true;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op == Op::kView) continue;
      for (const NodeId operand : graph_[id].operands) {
        if (leader_of(source_[operand]) != leader_of(id)) leaves_[source_[operand]] = true;
      }
    }
  }

  [[nodiscard]] Segment segment_of(const std::vector<NodeId>& group) const {
    Offer offer;
    for (const NodeId id : group) {
      const Offer alone = offer_alone(graph_, id, [](NodeId) { return true; });
      offer.nodes.insert(offer.nodes.end(), alone.nodes.begin(), alone.nodes.end());
      if (leaves_[id]) offer.outputs.push_back(id);
    }
    return make_segment(graph_, offer);
  }

  // The cost model's time, corrected by what the registered kernels that would have to run say of their own.
  [[nodiscard]] double seconds_on(const Site& site, const std::vector<NodeId>& group, const Work& work) const {
    double others = CostModel(*site.properties).seconds(work);
    double kernels = 0;
    for (const NodeId id : group) {
      if (graph_[id].op != Op::kCall && site.capabilities->runs_generated_kernels) continue;
      const Match best = site.matcher.match(graph_, id).best;
      others -= best.usual_seconds;
      kernels += best.seconds;
    }
    return std::max(others, 0.0) + kernels;
  }

  void place_group(const std::vector<NodeId>& group) {
    struct Option {
      bool is_short;
      double seconds;
      std::size_t site;
    };

    const Segment segment = segment_of(group);
    const Work work = CostModel::work(graph_, segment.nodes, segment.outputs);
    std::vector<Option> options;
    for (const std::size_t position : takers_[group.front()]) {
      const Site& site = sites_[position];
      double seconds = seconds_on(site, group, work);
      double bytes = 0;
      for (const auto* values : {&segment.inputs, &segment.outputs}) {
        for (const NodeId id : *values) {
          const auto size = static_cast<double>(graph_[id].bytes());
          seconds += move_seconds(sites_[kHome], site, size);
          bytes += size;
        }
      }
      options.push_back({is_short(site, bytes), seconds, position});
    }
    const Option best = *std::ranges::min_element(
        options, {}, [](const Option& option) { return std::pair(option.is_short, option.seconds); });

    ExplainedRoute& route =
        placement_.routes.emplace_back(ExplainedRoute{.lacking = sites_[kHome].lack(graph_, group.front()),
                                                      .location = graph_[group.front()].location,
                                                      .ops = static_cast<int>(group.size()),
                                                      .device = sites_[best.site].device,
                                                      .seconds = best.seconds});
    for (const auto& [is_short, seconds, site] : options) {
      if (site == best.site) continue;
      route.objections.push_back(
          absl::StrCat(to_string(sites_[site].device), ": ",
                       is_short ? "it is short of memory" : "it takes " + duration_text(seconds)));
    }
    for (const NodeId id : group) placement_.sites[id] = best.site;
  }

  static bool is_short(const Site& site, double bytes) {
    if (!site.memory) return false;
    const auto free = static_cast<double>(site.memory->free_bytes);
    return free - bytes < kHeadroom * (free + static_cast<double>(site.memory->used_bytes));
  }

  // Beside its source if it can be, and else on the first site that has it.
  void place_view_or_fill(NodeId id) {
    std::size_t& site = placement_.sites[id];
    if (graph_[id].op == Op::kView) site = placement_.sites[graph_[id].operands[0]];
    if (sites_[site].has(graph_, id)) return;
    site = std::ranges::find_if(sites_, [&](const Site& other) { return other.has(graph_, id); }) - sites_.begin();
  }

  const Graph& graph_;
  std::span<const Site> sites_;
  Placement placement_;
  // By node: what it is a view of, or itself; its group, as a disjoint-set forest; the sites that could take it from
  // home; and whether something outside its group reads it.
  std::vector<NodeId> source_;
  std::vector<NodeId> leader_;
  std::vector<SmallVector<std::size_t, 2>> takers_;
  std::vector<bool> leaves_;
};

}  // namespace

Placement place(const Graph& graph, std::span<const Site> sites) { return Placer(graph, sites).run(); }

}  // namespace sinter
