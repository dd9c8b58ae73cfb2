#include "fusers/small_rows/bid.h"

#include <algorithm>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "fusers/kernels/growth/kernel_budget.h"
#include "fusers/kernels/lowering/small_rows.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/segment.h"
#include "ir/view.h"
#include "sinter/cost_model.h"

namespace sinter {
namespace {

// Of one row, in the op table's costs. A kernel this long takes a few seconds to compile.
constexpr std::int64_t kMostInstructions = 16384;
// Views and fills cost no instruction, so this bounds the time to plan.
constexpr std::size_t kMostNodes = 16384;
constexpr std::size_t kMostUsersTried = 256;
// How far the next or the last anchor is looked for.
constexpr std::size_t kMostProbedNodes = 64;
// Lowering and code generation recurse along a chain of ops.
constexpr std::int64_t kLongestChain = 512;
// What a thread loads and stores. It has at most 255 registers for them.
constexpr std::int64_t kMostRowBytes = 1024;
constexpr std::int64_t kRowsPerWorkgroup = 128;
// Neighbouring threads are a row apart in memory. So a kernel that shares a row among threads wins if it can do as
// much.
constexpr double kEfficiency = 0.75;

class RowGrowth {
 public:
  RowGrowth(const Auction& auction, NodeId anchor, std::int64_t count)
      : auction_(auction), graph_(auction.graph()), anchor_(anchor), rows_(graph_, count) {}

  Bid run(std::size_t most_nodes) && {
    const std::vector<NodeId> stage = stage_of_anchor(within_longest_chain(connected(most_nodes)));
    members_.insert(stage.begin(), stage.end());
    settle();
    // Lowering finds the rows again from the anchors that the segment has.
    const auto tells = [&](NodeId id) { return tells_count(id); };
    if (!is_among(offer_.nodes, anchor_) || std::ranges::none_of(offer_.nodes, tells) || fits_one_grid()) return Pass{};
    return priced();
  }

  /// Whether the anchor or an open operand leads, within its rows, to another anchor, which would grow much the same
  /// segment.
  [[nodiscard]] bool leads_to_another_anchor() const {
    std::vector<NodeId> reached{anchor_};
    for (const NodeId operand : graph_[anchor_].operands) {
      if (can_join(operand) && !graph_[operand].operands.empty() && reads_by_rows(graph_[anchor_], operand))
        reached.push_back(operand);
    }
    for (std::size_t next = 0; next < reached.size() && next < kMostProbedNodes; ++next) {
      for (const NodeId user : row_users(reached[next])) {
        if (tells_count(user) && (user > anchor_ || !tells_count(anchor_))) return true;
        if (std::ranges::count(reached, user) == 0) reached.push_back(user);
      }
    }
    return false;
  }

 private:
  [[nodiscard]] bool tells_count(NodeId id) const { return small_row_count(graph_, graph_[id]) == rows_.count(); }

  [[nodiscard]] bool can_join(NodeId id) const {
    return auction_.is_open(id) && !graph_[id].copy && rows_.can_compute(graph_[id]);
  }

  // The nodes that the anchor reaches by uses within a row, in either direction, the nearest first.
  [[nodiscard]] std::vector<NodeId> connected(std::size_t most_nodes) const {
    std::vector<NodeId> found;
    std::vector<NodeId> queue;
    absl::flat_hash_set<NodeId> seen;
    std::int64_t instructions = 0;
    const auto reach = [&](NodeId id) {
      if (seen.contains(id) || !can_join(id)) return;
      if (found.size() == most_nodes || instructions + rows_.instructions(graph_[id]) > kMostInstructions) return;
      instructions += rows_.instructions(graph_[id]);
      seen.insert(id);
      found.push_back(id);
      queue.push_back(id);
    };
    reach(anchor_);
    for (std::size_t next = 0; next < queue.size(); ++next) {
      const NodeId id = queue[next];
      const Node& node = graph_[id];
      for (std::size_t i = 0; can_join(id) && i < node.operands.size(); ++i) {
        if (!rows_.reads_own_row(node, i)) continue;
        reach(node.operands[i]);
        // One that stays in memory still leads to its other users.
        if (!can_join(node.operands[i]) && seen.insert(node.operands[i]).second) queue.push_back(node.operands[i]);
      }
      if (node.operands.empty() && node.op != Op::kInput) continue;
      for (const NodeId user : row_users(id)) reach(user);
    }
    std::ranges::sort(found);
    return found;
  }

  // Of the ascending nodes, those from which no chain of ops to the others is too long.
  [[nodiscard]] std::vector<NodeId> within_longest_chain(std::vector<NodeId> nodes) const {
    absl::flat_hash_map<NodeId, std::int64_t> chains;
    for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
      const std::int64_t chain = chains[*id] += rows_.terms(graph_[*id]);
      for (const NodeId operand : graph_[*id].operands) chains[operand] = std::max(chains[operand], chain);
    }
    std::erase_if(nodes, [&](NodeId id) { return chains[id] > kLongestChain; });
    return nodes;
  }

  [[nodiscard]] SmallVector<NodeId, 4> row_users(NodeId id) const {
    const std::span<const NodeId> users = auction_.users(id);
    SmallVector<NodeId, 4> found;
    for (const NodeId user : users.first(std::min(users.size(), kMostUsersTried))) {
      if (can_join(user) && reads_by_rows(graph_[user], id)) found.push_back(user);
    }
    return found;
  }

  [[nodiscard]] bool reads_by_rows(const Node& user, NodeId operand) const {
    for (std::size_t i = 0; i < user.operands.size(); ++i) {
      if (user.operands[i] == operand && !rows_.reads_own_row(user, i)) return false;
    }
    return true;
  }

  // Of the ascending `nodes`, those in the anchor's stage, or none without the anchor. A node is in the first stage
  // that follows all for which it waits through another kernel.
  [[nodiscard]] std::vector<NodeId> stage_of_anchor(const std::vector<NodeId>& nodes) const {
    if (!is_among(nodes, anchor_)) return {};
    std::vector<std::vector<NodeId>> stages;
    absl::flat_hash_map<NodeId, std::size_t> stage_of;
    for (const NodeId id : nodes) {
      const Node& node = graph_[id];
      SmallVector<NodeId, 3> outside;
      std::size_t stage = 0;
      for (const NodeId operand : node.operands) {
        if (const auto known = stage_of.find(operand); known != stage_of.end()) {
          stage = std::max(stage, known->second + (reads_by_rows(node, operand) ? 0 : 1));
        } else if (graph_[operand].op != Op::kInput) {
          outside.push_back(operand);
        }
      }
      // The last stage first, since it is the nearest to search for.
      for (std::size_t next = stages.size(); next > stage && !outside.empty(); --next) {
        if (auction_.waits_for(outside, stages[next - 1])) stage = next;
      }
      if (stage == stages.size()) stages.emplace_back();
      stages[stage].push_back(id);
      stage_of[id] = stage;
    }
    return std::move(stages[stage_of[anchor_]]);
  }

  // Users come before their operands. What all rows share is computed by each thread, if it is a little arithmetic.
  void settle() {
    std::set<NodeId> due(members_.begin(), members_.end());
    absl::flat_hash_set<NodeId> read;
    absl::flat_hash_set<NodeId> owned;
    while (!due.empty()) {
      const NodeId id = due.extract(std::prev(due.end())).value();
      const Node& node = graph_[id];
      const auto needs = [&](NodeId user) { return auction_.is_open(user) && !owned.contains(user); };
      const bool is_member = members_.contains(id);
      const bool is_needed_outside = auction_.is_demanded(id) || std::ranges::any_of(auction_.users(id), needs);
      const bool is_stored = is_member && (auction_.is_demanded(id) || (is_needed_outside && !is_view_or_fill(node)));
      if (!is_stored && !read.contains(id)) continue;
      if (!is_member && !can_absorb(id)) {
        inputs_.push_back(id);
        continue;
      }
      offer_.nodes.push_back(id);
      if (is_stored) offer_.outputs.push_back(id);
      if (is_stored || !is_needed_outside) owned.insert(id);
      read.insert(node.operands.begin(), node.operands.end());
      due.insert(node.operands.begin(), node.operands.end());
    }
    std::ranges::reverse(offer_.nodes);
    std::ranges::reverse(offer_.outputs);
  }

  bool can_absorb(NodeId id) {
    const Node& node = graph_[id];
    if (!auction_.is_open(id) || node.copy) return false;
    if (is_view_or_fill(node)) return node.op != Op::kView || graph_.operand(node).op != Op::kView;
    const bool is_little =
        is_plain_elementwise(node) && node.elements() <= kWidestSmallRow && !auction_.is_demanded(id);
    return is_little && ++shared_ops_ <= kWidestSmallRow;
  }

  // Whether the other providers could do as much: the ops are few enough, are of one width and its reductions, and read
  // each other in place.
  [[nodiscard]] bool fits_one_grid() const {
    std::set<std::int64_t> widths = {1};
    KernelBudget budget(auction_);
    absl::flat_hash_set<NodeId> computed;
    for (const NodeId id : offer_.nodes) {
      const Node& node = graph_[id];
      const bool follows =
          std::ranges::any_of(node.operands, [&](NodeId operand) { return computed.contains(operand); });
      if (!members_.contains(id) || (node.op_class() < OpClass::kElementwise && !follows)) continue;
      if (!budget.try_spend(node, 1)) return false;
      computed.insert(id);
      widths.insert(rows_.width(node));
      if (node.op_class() == OpClass::kReduction) widths.insert(rows_.width(graph_.operand(node)));
      const bool moves = node.op_class() == OpClass::kMovement && !only_reshapes(graph_, node);
      if ((moves && rows_.width(graph_.operand(node)) > 1) ||
          (follows && (node.op == Op::kConcat || node.op == Op::kMatmul)))
        return false;
    }
    return widths.size() <= 2;
  }

  Bid priced() {
    const CostModel& costs = auction_.costs();
    Work work{.occupancy = costs.occupancy(ceil_divide(rows_.count(), kRowsPerWorkgroup))};
    std::int64_t arguments = std::ssize(inputs_) + std::ssize(offer_.outputs);
    for (const NodeId id : offer_.nodes) {
      const Node& node = graph_[id];
      const std::int64_t each = members_.contains(id) ? rows_.instructions(node) : info(node.op).cost * node.elements();
      if (!is_view_or_fill(node)) work.flops += static_cast<double>(each * rows_.count());
      arguments += node.op == Op::kScalar ? 1 : 0;
    }
    for (const auto* buffers : {&inputs_, &offer_.outputs}) {
      for (const NodeId id : *buffers) {
        work.bytes += static_cast<double>(std::min(graph_[id].elements(), rows_.count() * kWidestSmallRow) *
                                          item_size(graph_[id].dtype));
      }
    }
    if (work.bytes > static_cast<double>(kMostRowBytes * rows_.count()) || arguments > most_arguments(costs.device())) {
      return Refusal{"a row reads and writes more than a thread can hold"};
    }
    offer_.seconds = costs.seconds(work, kEfficiency);
    return std::move(offer_);
  }

  const Auction& auction_;
  const Graph& graph_;
  NodeId anchor_;
  SmallRows rows_;
  absl::flat_hash_set<NodeId> members_;
  std::vector<NodeId> inputs_;
  std::int64_t shared_ops_ = 0;
  Offer offer_;
};

// The anchors are the nodes that tell their count of rows, and what is stored a little after one, such as the inputs of
// a winner that has taken the end of a long function.
std::optional<std::int64_t> count_at(const Auction& auction, NodeId anchor) {
  const Graph& graph = auction.graph();
  if (!auction.is_demanded(anchor)) return small_row_count(graph, graph[anchor]);
  SmallVector<NodeId, 2 * kMostProbedNodes> reached{anchor};
  for (std::size_t next = 0; next < reached.size() && next < kMostProbedNodes; ++next) {
    const Node& node = graph[reached[next]];
    if (!auction.is_open(reached[next])) continue;
    const std::optional<std::int64_t> count = small_row_count(graph, node);
    if (count && SmallRows(graph, *count).can_compute(graph[anchor])) return count;
    if (node.op_class() > OpClass::kElementwise) continue;
    for (const NodeId operand : node.operands) reached.push_back(operand);
  }
  return std::nullopt;
}

}  // namespace

Bid bid_small_rows(const Auction& auction, NodeId anchor) {
  const std::optional<std::int64_t> count = count_at(auction, anchor);
  if (!count || RowGrowth(auction, anchor, *count).leads_to_another_anchor()) return Pass{};
  Bid bid = RowGrowth(auction, anchor, *count).run(kMostNodes);
  // Fewer ops read and write less.
  for (std::size_t most = kMostNodes / 4; most >= kMostProbedNodes && std::holds_alternative<Refusal>(bid); most /= 2) {
    bid = RowGrowth(auction, anchor, *count).run(most);
  }
  return bid;
}

}  // namespace sinter
