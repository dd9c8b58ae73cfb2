#include "fusers/kernels/growth/growth.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "fusers/kernels/growth/cheap_prologue.h"
#include "fusers/kernels/growth/kernel_budget.h"
#include "fusers/kernels/growth/prologue.h"
#include "fusers/kernels/growth/reaches.h"
#include "fusers/kernels/growth/recomputation.h"
#include "fusers/kernels/growth/spine.h"
#include "fusers/segment.h"
#include "ir/view.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

// The positions at which an absorbed producer may be computed; chains of views could otherwise double them each time.
constexpr std::size_t kMostCopies = 4;

class Growth {
 public:
  Growth(const Auction& auction, NodeId anchor)
      : auction_(auction),
        graph_(auction.graph()),
        anchor_(anchor),
        budget_(auction),
        spare_seconds_(auction.costs().device().launch_seconds) {
    offer_.nodes.reserve(kUsualNodes);
  }

  /// Has the segment hold all of an attention that ends at the anchor. False if it does not fit a kernel.
  bool commit_to(const Attention& attention) {
    attention_ = &attention;
    prologue_ = find_attention_prologue(auction_, attention);
    return std::ranges::all_of(attention.nodes, [&](NodeId id) { return budget_.try_spend(graph_[id], 1); });
  }

  Offer run(AfterReduction after_reduction) && {
    std::vector<NodeId> spine = grow_spine(auction_, anchor_, after_reduction, attention_, budget_);
    if (graph_[anchor_].op == Op::kMatmul && attention_ == nullptr) find_prologues(spine);
    // Users come before their operands, so a node has all its reaches when its turn comes.
    std::ranges::sort(spine);
    while (!spine.empty() || !pending_.empty()) {
      const NodeId id = std::max(spine.empty() ? 0 : spine.back(), pending_.highest());
      const Reaches reaches = pending_.take(id);
      if (!spine.empty() && spine.back() == id) {
        spine.pop_back();
        settle_spine_node(id, reaches);
      } else if (attention_ != nullptr && is_among(attention_->nodes, id)) {
        settle_committed(id);
      } else {
        settle_producer(id, reaches);
      }
    }
    std::ranges::reverse(offer_.nodes);
    std::ranges::reverse(offer_.outputs);
    return std::move(offer_);
  }

 private:
  void find_prologues(std::span<const NodeId> spine) {
    const auto is_product = [&](NodeId id) { return graph_[id].op == Op::kMatmul; };
    const std::span<const NodeId> products(spine.begin(), std::ranges::find_if_not(spine, is_product));
    prologue_ = find_cheap_prologues(auction_, products);
    std::ranges::copy(find_prologue(auction_, products), std::back_inserter(prologue_));
    sort_and_deduplicate(prologue_);
  }

  [[nodiscard]] bool is_owned(NodeId id) const { return std::ranges::binary_search(owned_, id, std::greater()); }

  // Users are settled before their operands, so this sees their final state.
  [[nodiscard]] bool is_needed_outside(NodeId id) const {
    if (auction_.is_demanded(id)) return true;
    // Of a value that is read all over the graph, the users that are still open are most likely those nearby.
    const auto needs = [&](NodeId user) { return auction_.is_open(user) && !is_owned(user); };
    const std::span<const NodeId> users = auction_.users(id);
    const std::size_t middle = std::ranges::lower_bound(users, anchor_) - users.begin();
    for (std::size_t step = 0; step < middle || middle + step < users.size(); ++step) {
      if (step < middle && needs(users[middle - 1 - step])) return true;
      if (middle + step < users.size() && needs(users[middle + step])) return true;
    }
    return false;
  }

  // Whether the node is a matmul's operand that no strides describe, as when heads are merged again. Written in this
  // order by the epilogue before it, it can be fetched in whole tiles.
  [[nodiscard]] bool is_shuffled_operand(NodeId id) const {
    const std::span<const NodeId> users = auction_.users(id);
    return graph_[id].op == Op::kView && graph_.operand(graph_[id]).op == Op::kView &&
           !(graph_.operand(graph_[id]).copy && only_reshapes(graph_, graph_[id])) && users.size() <= kMostUsersTried &&
           std::ranges::all_of(users, [&](NodeId user) { return graph_[user].op == Op::kMatmul; }) &&
           auction_.costs().device().target.kind != DeviceKind::kCpu && suits_an_epilogue(auction_, id);
  }

  void settle_spine_node(NodeId id, Reaches reaches) {
    const Node& node = graph_[id];
    const bool needed_outside = is_needed_outside(id);
    const auto is_left_to_others = [&] {
      return !is_shuffled_operand(id) && (node.op == Op::kView || widens(graph_, node) || is_cheap(auction_, id));
    };
    const bool stored =
        auction_.is_demanded(id) || (id == anchor_ && reaches.empty()) || (needed_outside && !is_left_to_others());
    if (!stored && reaches.empty()) return;
    if (stored) offer_.outputs.push_back(id);
    if (node.op_class() == OpClass::kAlongAxis) {
      include(id, true, {});
      reach_operands_apart(id);
      return;
    }
    const bool is_core = node.op_class() > OpClass::kElementwise;
    const std::int64_t points = is_core ? graph_.operand(node).elements() : node.elements();
    const Reach at_home{.feeds_matmul = node.op == Op::kMatmul, .points = static_cast<double>(points)};
    include(id, stored || !needed_outside, {&at_home, node.op == Op::kDequantize ? 0U : 1U});
  }

  // An op along an axis reads each operand whole, and the second, its indices or keys, at two positions.
  void reach_operands_apart(NodeId id) {
    const Node& node = graph_[id];
    for (NodeId index = 0; index < node.operands.size(); ++index) {
      const auto points = static_cast<double>(graph_[node.operands[index]].elements());
      pending_.add(node.operands[index], {.path = ++last_path_, .points = points});
      if (index == 1) pending_.add(node.operands[index], {.path = ++last_path_, .points = points});
    }
  }

  // However many ways lead to it, it is computed once for each score.
  void settle_committed(NodeId id) {
    const auto points = static_cast<double>(graph_[id].elements());
    // A pullback holds the statistics, and could get them later only by way of stored scores.
    if (is_among(attention_->statistics, id) && (graph_[id].held || is_needed_outside(id)))
      offer_.outputs.push_back(id);
    const Reach once{.feeds_matmul = graph_[id].op == Op::kMatmul, .points = points};
    include(id, true, {&once, 1});
  }

  void settle_producer(NodeId id, Reaches reaches) {
    if (!auction_.is_open(id) || graph_[id].copy) return;
    const Node& node = graph_[id];
    const bool needed_outside = is_needed_outside(id);
    if (node.op == Op::kView) {
      if (is_shuffled_operand(id)) return;
      // Its user has paid for it, unless that is a view too.
      if (graph_.operand(node).op == Op::kView && !budget_.try_spend(node, reaches.size())) return;
    } else if (node.op == Op::kDequantize) {
      if (!absorbs_dequantize(id, reaches)) return;
      reaches = {};  // Its operands are read at several places each, and so from memory.
    } else if (is_pad(graph_, node)) {
      // It is absorbed like a view, even into a matmul's operand.
      if (auction_.is_demanded(id) || reaches.size() > kMostCopies || !budget_.try_spend(node, reaches.size())) return;
    } else if (node.op_class() != OpClass::kSource && !is_worth_absorbing(id, reaches, needed_outside)) {
      return;
    }
    include(id, !needed_outside, reaches);
  }

  // Stored, it would be several times the size of its blocks. A matmul has at most four operands, so it has the room.
  bool absorbs_dequantize(NodeId id, Reaches reaches) {
    if (auction_.is_demanded(id) || reaches.size() > kMostCopies) return false;
    return budget_.try_spend(graph_[id], reaches.size()) || std::ranges::all_of(reaches, &Reach::feeds_matmul);
  }

  bool is_worth_absorbing(NodeId id, Reaches reaches, bool needed_outside) {
    const Node& node = graph_[id];
    if (reaches.size() > kMostCopies) return false;
    if (is_among(prologue_, id)) return budget_.try_spend(node, reaches.size());
    if (node.op_class() > OpClass::kElementwise) return false;
    if (std::ranges::any_of(reaches, &Reach::feeds_matmul)) return false;
    if (auction_.is_demanded(id) || (needed_outside && !is_cheap(auction_, id))) return false;

    // Under a broadcast it is computed again and again, which must not cost more than the traffic that it saves.
    // Widening costs no more than loading the wider value would.
    double repeats = -static_cast<double>(node.elements());
    for (const Reach& reach : reaches) repeats += widens(graph_, node) ? 0 : reach.points;
    if (repeats > 0 && suits_an_epilogue(auction_, id)) return false;
    const DeviceProperties& device = auction_.costs().device();
    const double gain = (2.0 * static_cast<double>(node.bytes()) / device.bytes_per_second) -
                        (std::max(repeats, 0.0) * info(node.op).cost / device.flops_per_second);
    if (spare_seconds_ + gain < 0 || !budget_.try_spend(node, reaches.size())) return false;
    spare_seconds_ += gain;
    return true;
  }

  void include(NodeId id, bool owned, Reaches reaches) {
    const Node& node = graph_[id];
    offer_.nodes.push_back(id);
    if (owned) owned_.push_back(id);
    if (node.op_class() == OpClass::kReduction && is_among(prologue_, id)) reaches = reaches.first(1);
    const bool moves = node.op_class() == OpClass::kMovement && !only_reshapes(graph_, node);
    for (const NodeId operand : node.operands) {
      for (std::size_t i = 0; i < reaches.size(); ++i) {
        // Reaches that have come one way are neighbours, and go on one way.
        if (moves && (i == 0 || reaches[i].path != reaches[i - 1].path)) ++last_path_;
        pending_.add(operand, {moves ? last_path_ : reaches[i].path, reaches[i].feeds_matmul, reaches[i].points});
      }
    }
  }

  const Auction& auction_;
  const Graph& graph_;
  NodeId anchor_;
  KernelBudget budget_;
  const Attention* attention_ = nullptr;
  std::vector<NodeId> prologue_;  // Producers that are absorbed whatever they cost.

  SmallVector<NodeId, kUsualNodes> owned_;  // Descending, as they are settled.
  PendingReaches pending_;
  std::uint32_t last_path_ = 0;
  double spare_seconds_;
  Offer offer_;
};

}  // namespace

Offer grow_segment(const Auction& auction, NodeId anchor, AfterReduction after_reduction) {
  return Growth(auction, checked_node(auction.graph(), anchor)).run(after_reduction);
}

std::optional<Offer> grow_around(const Auction& auction, NodeId anchor, const Attention& attention) {
  Growth growth(auction, anchor);
  if (!growth.commit_to(attention)) return std::nullopt;
  return std::move(growth).run(AfterReduction::kStayReduced);
}

}  // namespace sinter
