// Growing a segment that fits one kernel.
//
// First the *spine* grows from the anchor, through producers, users and siblings that are computed at their home (see
// `Domain`). Any of these can be stored. Then the producers of the spine's inputs are absorbed: they are computed at
// whatever position a view asks for, so they can never be stored.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "fusers/kernels/domain.h"
#include "fusers/kernels/kernel_budget.h"
#include "fusers/segment.h"
#include "ir/index_algebra.h"
#include "ir/view.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

// The users of one value that are tried, so that a value read all over the graph costs no more than any other.
constexpr std::ptrdiff_t kMostUsersTried = 24;
// The positions at which an absorbed producer may be computed; chains of views could otherwise double them each time.
constexpr std::size_t kMostCopies = 4;
// The nodes and the arithmetic of a producer that is recomputed in preference to being stored.
constexpr int kCheapNodes = 8;
constexpr int kCheapCost = 16;
// How far back a matmul is looked for: past a norm, a residual and an activation, with their other operands.
constexpr std::size_t kMostEpilogueNodes = 32;

/// One way in which a kernel reaches a node: by which views, and for how many points.
struct Reach {
  /// Each node that moves data, and which of its operands is read: one value may be several, at different positions.
  std::vector<NodeId> path;
  double points = 0;
  bool feeds_matmul = false;

  friend bool operator==(const Reach&, const Reach&) = default;
};

class Growth {
 public:
  Growth(const Auction& auction, NodeId anchor, AfterReduction after_reduction)
      : auction_(auction),
        graph_(auction.graph()),
        anchor_(anchor),
        after_reduction_(after_reduction),
        domain_(algebra_, graph_, graph_[anchor]),
        budget_(auction),
        spare_seconds_(auction.costs().device().launch_seconds) {}

  Offer run() && {
    grow_spine();
    for (const NodeId id : spine_) pending_[id];
    while (!pending_.empty()) {
      const auto entry = pending_.extract(pending_.begin());
      if (in_spine(entry.key())) {
        settle_spine_node(entry.key(), entry.mapped());
      } else {
        settle_producer(entry.key(), entry.mapped());
      }
    }
    std::ranges::reverse(offer_.nodes);
    std::ranges::reverse(offer_.outputs);
    return std::move(offer_);
  }

 private:
  [[nodiscard]] bool in_spine(NodeId id) const { return std::ranges::binary_search(spine_, id); }

  [[nodiscard]] bool is_fill(NodeId id) const {
    return graph_[id].op_class() == OpClass::kSource && graph_[id].op != Op::kInput;
  }

  // Whether the node, computed at its home, reads its operands at theirs.
  bool reads_at_home(const Node& node) {
    const std::optional<ExprId> home = domain_.home(node);
    if (!home) return false;
    if (node.op_class() == OpClass::kElementwise) return true;
    if (node.op != Op::kView) return domain_.shares_grid(algebra_, graph_, node);
    const std::optional<ExprId> source = domain_.home(graph_.operand(node));
    const bool may_broadcast = after_reduction_ == AfterReduction::kBroadcastBack && source == domain_.result();
    return source && (source == home || may_broadcast) && algebra_.apply(node.view(), *home) == *source;
  }

  // Where a user of a matmul's spine is computed, if it can be: with all that it reads of the spine, or past a
  // permutation.
  std::optional<ExprId> home_in_epilogue(const Node& node) {
    std::optional<ExprId> home;
    for (const NodeId operand : node.operands) {
      const auto known = epilogue_homes_.find(operand);
      if (known == epilogue_homes_.end()) continue;
      if (home && home != known->second) return std::nullopt;
      home = known->second;
    }
    return !home || node.op_class() == OpClass::kElementwise ? home : position_after(algebra_, graph_, node, *home);
  }

  // A reduction can store its results permuted. Nothing follows from there, since its spine also grows backwards.
  bool is_permuted_result(NodeId id) {
    const Node& node = graph_[id];
    return graph_[anchor_].op_class() == OpClass::kReduction && auction_.is_demanded(id) && node.op == Op::kView &&
           domain_.home(node) == domain_.result() && in_spine(node.operands[0]) &&
           position_after(algebra_, graph_, node, domain_.result());
  }

  // A scan's last stage can go on with whatever leaves each sum at its row-major position.
  [[nodiscard]] bool follows_scan(const Node& node) const {
    const bool reshapes = node.op == Op::kView && is_reshape(node.view(), graph_.operand(node).elements());
    return (reshapes || node.op_class() == OpClass::kElementwise) &&
           std::ranges::any_of(node.operands, [&](NodeId operand) { return in_spine(operand); });
  }

  bool fits(NodeId id) {
    const Node& node = graph_[id];
    if (graph_[anchor_].op == Op::kScan) return follows_scan(node);
    if (graph_[anchor_].op == Op::kMatmul) return home_in_epilogue(node).has_value();
    const auto is_end = [&](NodeId operand) { return ends_.contains(operand); };
    return std::ranges::none_of(node.operands, is_end) && (reads_at_home(node) || is_permuted_result(id));
  }

  void grow_spine() {
    budget_.spend(graph_[anchor_], 1);
    join(anchor_);
    while (!candidates_.empty()) {
      const NodeId id = candidates_.front();
      candidates_.pop_front();
      if (auction_.is_open(id) && !in_spine(id) && !misfits_.contains(id) && can_join(id)) join(id);
    }
  }

  bool can_join(NodeId id) {
    const Node& node = graph_[id];
    if (!budget_.allows(node, 1) || !fits(id)) {
      if (node.op != Op::kView || in_spine(node.operands[0])) misfits_.insert(id);
      return false;
    }
    if (!anchor_reads_at_home_ && std::ranges::count(graph_[anchor_].operands, id) > 0) return false;
    std::vector<NodeId> outside;
    for (const NodeId operand : node.operands) {
      if (!in_spine(operand)) outside.push_back(operand);
    }
    std::vector<NodeId> other_inputs;
    std::ranges::remove_copy(inputs_, std::back_inserter(other_inputs), id);
    if (auction_.waits_for(outside, spine_) || auction_.waits_for(other_inputs, {&id, 1})) return false;
    budget_.spend(node, 1);
    return true;
  }

  void join(NodeId id) {
    const Node& node = graph_[id];
    if (id == anchor_) anchor_reads_at_home_ = reads_at_home(node);
    if (graph_[anchor_].op == Op::kMatmul) {
      const ExprId home = home_in_epilogue(node).value_or(domain_.result());
      epilogue_homes_[id] = home;
    } else if (id != anchor_ && node.op == Op::kView && !reads_at_home(node)) {
      ends_.insert(id);
    }
    spine_.insert(std::ranges::lower_bound(spine_, id), id);
    inputs_.erase(id);
    // A matmul's tiles are a poor place for work that does not need its result.
    const bool grows_back = graph_[anchor_].op != Op::kMatmul && (id != anchor_ || anchor_reads_at_home_);
    for (const NodeId operand : node.operands) {
      if (is_fill(operand) || in_spine(operand) || !inputs_.insert(operand).second || !grows_back) continue;
      candidates_.push_back(operand);
      try_users(operand, id);
    }
    try_users(id, id);
  }

  void try_users(NodeId id, NodeId near) {
    const std::span<const NodeId> users = auction_.users(id);
    const std::ptrdiff_t middle = std::ranges::lower_bound(users, near) - users.begin();
    const std::ptrdiff_t first = std::max<std::ptrdiff_t>(0, middle - (kMostUsersTried / 2));
    const std::ptrdiff_t last = std::min(std::ssize(users), first + kMostUsersTried);
    candidates_.insert(candidates_.end(), users.begin() + first, users.begin() + last);
  }

  [[nodiscard]] bool widens(const Node& node) const {
    return node.op == Op::kCast && item_size(node.dtype) > item_size(graph_.operand(node).dtype);
  }

  // Users are settled before their operands, so this sees their final state.
  [[nodiscard]] bool is_needed_outside(NodeId id) const {
    const auto needs = [&](NodeId user) { return auction_.is_open(user) && !owned_.contains(user); };
    return auction_.is_demanded(id) || std::ranges::any_of(auction_.users(id), needs);
  }

  // Whether computing the node from what is in memory anyway costs no more than reading it.
  [[nodiscard]] bool is_cheap(NodeId id) const {
    std::vector<NodeId> stack{id};
    int cost = 0;
    std::int64_t bytes = 0;
    for (int visited = 0; !stack.empty(); ++visited) {
      const NodeId next = stack.back();
      stack.pop_back();
      const Node& node = graph_[next];
      if (!auction_.is_open(next) || (next != id && auction_.is_demanded(next))) {
        bytes += node.bytes();
        continue;
      }
      if (visited >= kCheapNodes || node.op == Op::kTake || node.op_class() > OpClass::kElementwise) return false;
      cost += info(node.op).cost;
      stack.insert(stack.end(), node.operands.begin(), node.operands.end());
    }
    return cost <= kCheapCost && bytes <= graph_[id].bytes();
  }

  void settle_spine_node(NodeId id, const std::vector<Reach>& reaches) {
    const Node& node = graph_[id];
    const bool needed_outside = is_needed_outside(id);
    const bool left_to_others = node.op == Op::kView || widens(node) || is_cheap(id);
    const bool stored =
        auction_.is_demanded(id) || (needed_outside && !left_to_others) || (id == anchor_ && reaches.empty());
    if (!stored && reaches.empty()) return;
    if (stored) offer_.outputs.push_back(id);
    if (node.op_class() == OpClass::kAlongAxis) {
      include(id, true, {});
      reach_operands_apart(id);
      return;
    }
    const bool is_core = node.op_class() > OpClass::kElementwise;
    const std::int64_t points = is_core ? graph_.operand(node).elements() : node.elements();
    include(id, stored || !needed_outside, {Reach{{}, static_cast<double>(points), node.op == Op::kMatmul}});
  }

  // An op along an axis reads each operand whole, and the second, its indices or keys, at two positions.
  void reach_operands_apart(NodeId id) {
    const Node& node = graph_[id];
    for (NodeId index = 0; index < node.operands.size(); ++index) {
      const auto points = static_cast<double>(graph_[node.operands[index]].elements());
      std::vector<Reach>& reaches = pending_[node.operands[index]];
      reaches.push_back({{id, index}, points});
      if (index == 1) reaches.push_back({{id, index, index}, points});
    }
  }

  void settle_producer(NodeId id, const std::vector<Reach>& reaches) {
    if (!auction_.is_open(id) || graph_[id].copy) return;
    const Node& node = graph_[id];
    const bool needed_outside = is_needed_outside(id);
    if (node.op == Op::kView) {
      // Its user has paid for it, unless that is a view too.
      if (graph_.operand(node).op == Op::kView && !budget_.try_spend(node, reaches.size())) return;
    } else if (is_pad(graph_, node)) {
      // It is absorbed like a view, even into a matmul's operand.
      if (auction_.is_demanded(id) || reaches.size() > kMostCopies || !budget_.try_spend(node, reaches.size())) return;
    } else if (node.op_class() != OpClass::kSource && !is_worth_absorbing(id, reaches, needed_outside)) {
      return;
    }
    include(id, !needed_outside, reaches);
  }

  // Whether the node follows from an open matmul element by element, so that an epilogue can compute it just once.
  [[nodiscard]] bool suits_an_epilogue(NodeId id) const {
    std::vector<NodeId> reached{id};
    for (std::size_t next = 0; next < reached.size() && next < kMostEpilogueNodes; ++next) {
      const Node& node = graph_[reached[next]];
      if (!auction_.is_open(reached[next]) || node.elements() != graph_[id].elements()) continue;
      if (node.op == Op::kMatmul) return true;
      if (node.op != Op::kView && node.op_class() != OpClass::kElementwise) continue;
      reached.insert(reached.end(), node.operands.begin(), node.operands.end());
    }
    return false;
  }

  bool is_worth_absorbing(NodeId id, const std::vector<Reach>& reaches, bool needed_outside) {
    const Node& node = graph_[id];
    if (node.op_class() > OpClass::kElementwise || reaches.size() > kMostCopies) return false;
    if (std::ranges::any_of(reaches, &Reach::feeds_matmul)) return false;
    if (auction_.is_demanded(id) || (needed_outside && !is_cheap(id))) return false;

    // Under a broadcast it is computed again and again, which must not cost more than the traffic that it saves.
    // Widening costs no more than loading the wider value would.
    double repeats = -static_cast<double>(node.elements());
    for (const Reach& reach : reaches) repeats += widens(node) ? 0 : reach.points;
    if (repeats > 0 && suits_an_epilogue(id)) return false;
    const DeviceProperties& device = auction_.costs().device();
    const double gain = (2.0 * static_cast<double>(node.bytes()) / device.bytes_per_second) -
                        (std::max(repeats, 0.0) * info(node.op).cost / device.flops_per_second);
    if (spare_seconds_ + gain < 0 || !budget_.try_spend(node, reaches.size())) return false;
    spare_seconds_ += gain;
    return true;
  }

  void include(NodeId id, bool owned, const std::vector<Reach>& reaches) {
    const Node& node = graph_[id];
    offer_.nodes.push_back(id);
    if (owned) owned_.insert(id);
    const bool moves = node.op_class() == OpClass::kMovement &&
                       (node.op != Op::kView || !is_reshape(node.view(), graph_.operand(node).elements()));
    for (NodeId slot = 0; slot < node.operands.size(); ++slot) {
      std::vector<Reach>& known = pending_[node.operands[slot]];
      for (Reach reach : reaches) {
        if (moves) reach.path.insert(reach.path.end(), {id, slot});
        if (std::ranges::count(known, reach) == 0) known.push_back(std::move(reach));
      }
    }
  }

  const Auction& auction_;
  const Graph& graph_;
  NodeId anchor_;
  AfterReduction after_reduction_;
  IndexAlgebra algebra_;
  Domain domain_;
  KernelBudget budget_;

  bool anchor_reads_at_home_ = false;
  std::vector<NodeId> spine_;  // Ascending.
  std::set<NodeId> inputs_;
  absl::flat_hash_map<NodeId, ExprId> epilogue_homes_;
  absl::flat_hash_set<NodeId> ends_;  // Permuted results.
  std::deque<NodeId> candidates_;
  absl::flat_hash_set<NodeId> misfits_;  // One that would only make a cycle may still join, once what is between has.

  std::map<NodeId, std::vector<Reach>, std::greater<>> pending_;
  absl::flat_hash_set<NodeId> owned_;
  double spare_seconds_;
  Offer offer_;
};

}  // namespace

Offer grow_segment(const Auction& auction, NodeId anchor, AfterReduction after_reduction) {
  return Growth(auction, anchor, after_reduction).run();
}

}  // namespace sinter
