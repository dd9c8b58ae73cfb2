#include "fusers/kernels/growth/spine.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "fusers/kernels/growth/recomputation.h"
#include "fusers/kernels/growth/siblings.h"
#include "fusers/kernels/lowering/domain.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "ir/index_algebra.h"
#include "ir/view.h"

namespace sinter {
namespace {

// Each takes a register for every element that a thread holds.
constexpr int kMostColumnSums = 3;

/// What the spine has found out about a node.
struct Marks {
  bool in_spine = false;
  /// The spine reads it, and it is no fill.
  bool is_input = false;
  /// It can never join. One that would only make a cycle still may, once what is between has.
  bool is_misfit = false;
  /// A permuted result or a column sum, from which nothing follows but what finishes the sum.
  bool is_end = false;
  bool is_column_sum = false;
};

class Spine {
 public:
  Spine(const Auction& auction, NodeId anchor, AfterReduction after_reduction, const Attention* attention,
        KernelBudget& budget)
      : auction_(auction),
        graph_(auction.graph()),
        anchor_(anchor),
        after_reduction_(after_reduction),
        attention_(attention),
        budget_(budget),
        domain_(algebra_, graph_, graph_[anchor]) {
    marks_.reserve(kUsualNodes);
    for (auto* list : {&spine_, &inputs_, &candidates_}) list->reserve(kUsualNodes);
  }

  std::vector<NodeId> grow() && {
    budget_.spend(graph_[anchor_], 1);
    join(anchor_);
    if (graph_[anchor_].op == Op::kMatmul && attention_ == nullptr) gather_products();
    // NOLINTNEXTLINE(modernize-loop-convert): joining adds candidates.
    for (std::size_t next = 0; next < candidates_.size(); ++next) {
      const NodeId id = candidates_[next];
      const Marks known = marks(id);
      if (!known.in_spine && !known.is_misfit && auction_.is_open(id) && can_join(id)) join(id);
    }
    return std::move(spine_);
  }

 private:
  [[nodiscard]] Marks marks(NodeId id) const {
    const auto found = marks_.find(id);
    return found == marks_.end() ? Marks{} : found->second;
  }

  [[nodiscard]] bool in_spine(NodeId id) const { return marks(id).in_spine; }

  [[nodiscard]] bool is_fill(NodeId id) const {
    return graph_[id].op_class() == OpClass::kSource && graph_[id].op != Op::kInput;
  }

  // A take of single elements from an input or a fill. It reads its indices where it is computed.
  [[nodiscard]] bool is_table_lookup(const Node& node) const {
    return node.op == Op::kTake && node.shape.size() == 1 && graph_.operand(node).operands.empty();
  }

  // Whether the node, computed at its home, reads its operands at theirs.
  bool reads_at_home(const Node& node) {
    const std::optional<ExprId> home = domain_.home(node);
    if (!home) return false;
    if (node.op_class() == OpClass::kElementwise || is_table_lookup(node)) return true;
    if (node.op_class() != OpClass::kReduction && node.op != Op::kView) return false;
    // The index algebra is slow, and the views and reductions of a spine are mostly alike.
    const auto is_alike = [&](const std::pair<const Node*, bool>& known) {
      const Node& other = *known.first;
      return other.op_class() == node.op_class() && other.attributes == node.attributes && other.shape == node.shape &&
             graph_.operand(other).shape == graph_.operand(node).shape;
    };
    if (const auto known = std::ranges::find_if(judged_, is_alike); known != judged_.end()) return known->second;
    const bool answer = node.op == Op::kView ? views_at_home(node, *home) : domain_.shares_grid(algebra_, graph_, node);
    judged_.emplace_back(&node, answer);
    return answer;
  }

  bool views_at_home(const Node& node, ExprId home) {
    const std::optional<ExprId> source = domain_.home(graph_.operand(node));
    const bool may_broadcast = after_reduction_ == AfterReduction::kBroadcastBack && source == domain_.result();
    return source && (source == home || may_broadcast) && algebra_.apply(node.view(), home) == *source;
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

  // Whether the operand of a reduction comes through a view, such as a transpose, that a row kernel would gather.
  [[nodiscard]] bool gathers_rows(NodeId reduction) const {
    SmallVector<NodeId, 2 * kMostEpilogueNodes> reached{graph_[reduction].operands[0]};
    for (std::size_t next = 0; next < reached.size() && next < kMostEpilogueNodes; ++next) {
      const Node& node = graph_[reached[next]];
      if (!auction_.is_open(reached[next])) continue;
      const bool has_rows = node.op == Op::kView && !node.shape.empty() && node.shape.back() > 1;
      if (has_rows && std::abs(node.view().strides.back()) > 2) return true;
      if (node.op_class() != OpClass::kElementwise) continue;
      for (const NodeId operand : node.operands) reached.push_back(operand);
    }
    return false;
  }

  // It is whole only when the kernel has ended, so the spine must not be reading it.
  [[nodiscard]] bool can_sum_columns(NodeId id) const {
    const Node& node = graph_[id];
    return column_sums_ < kMostColumnSums && is_column_sum(graph_, node, graph_[anchor_]) && !marks(id).is_input &&
           suits_column_sums(graph_[anchor_].elements(), node.elements(), auction_.costs().device()) &&
           !gathers_rows(id) && !gathers_rows(anchor_);
  }

  [[nodiscard]] bool follows_column_sum(NodeId id) const {
    return finishes_column_sum(graph_, graph_[id]) && marks(graph_[id].operands[0]).is_column_sum;
  }

  // A scan's last stage can go on with whatever leaves each sum at its row-major position.
  [[nodiscard]] bool follows_scan(const Node& node) const {
    return (only_reshapes(graph_, node) || node.op_class() == OpClass::kElementwise) &&
           std::ranges::any_of(node.operands, [&](NodeId operand) { return in_spine(operand); });
  }

  // Whether a barrier and one of its users would both be in the spine.
  [[nodiscard]] bool crosses_barrier(NodeId id) const {
    if (graph_[id].op == Op::kBarrier && marks(id).is_input) return true;
    return std::ranges::any_of(graph_[id].operands,
                               [&](NodeId operand) { return graph_[operand].op == Op::kBarrier && in_spine(operand); });
  }

  bool fits(NodeId id) {
    const Node& node = graph_[id];
    if (crosses_barrier(id)) return false;
    if (graph_[anchor_].op == Op::kScan) return follows_scan(node);
    if (graph_[anchor_].op == Op::kMatmul) return home_in_epilogue(node).has_value();
    if (follows_column_sum(id)) return !marks(id).is_input;
    const auto is_end = [&](NodeId operand) { return marks(operand).is_end; };
    return std::ranges::none_of(node.operands, is_end) &&
           (reads_at_home(node) || is_permuted_result(id) || can_sum_columns(id));
  }

  // This comes before any epilogue, which could make a sibling wait for the anchor.
  void gather_products() {
    for (const NodeId id : find_siblings(auction_, anchor_)) {
      if (budget_.try_spend(graph_[id], 1)) join(id);
    }
  }

  bool can_join(NodeId id) {
    const Node& node = graph_[id];
    if (!budget_.allows(node, 1) || !fits(id)) {
      if (node.op != Op::kView || in_spine(node.operands[0])) marks_[id].is_misfit = true;
      return false;
    }
    if (!anchor_reads_at_home_ && std::ranges::count(graph_[anchor_].operands, id) > 0) return false;
    if (would_close_cycle(id)) return false;
    budget_.spend(node, 1);
    return true;
  }

  // Whether an operand of the node waits for the spine from outside it, or another input of the spine for the node.
  bool would_close_cycle(NodeId id) {
    SmallVector<NodeId, 3> outside;
    for (const NodeId operand : graph_[id].operands) {
      if (may_wait(operand) && !in_spine(operand)) outside.push_back(operand);
    }
    if (!outside.empty() && auction_.waits_for(outside, spine_)) return true;
    if (!outside.empty() && waits_for_statistics(outside)) return true;
    const auto own = std::ranges::find(inputs_, id);
    if (own != inputs_.end()) std::iter_swap(own, inputs_.end() - 1);
    const std::span others(inputs_.data(), inputs_.size() - (own != inputs_.end() ? 1 : 0));
    return !others.empty() && auction_.waits_for(others, {&id, 1});
  }

  [[nodiscard]] bool waits_for_statistics(std::span<const NodeId> nodes) const {
    return attention_ != nullptr && !attention_->statistics.empty() &&
           auction_.waits_for(nodes, attention_->statistics);
  }

  // A fill that a winner stores waits for that winner's inputs.
  [[nodiscard]] bool may_wait(NodeId id) const {
    return graph_[id].op != Op::kInput && (!graph_[id].operands.empty() || !auction_.is_open(id));
  }

  void join(NodeId id) {
    const Node& node = graph_[id];
    if (id == anchor_) anchor_reads_at_home_ = reads_at_home(node);
    Marks joined{.in_spine = true};
    if (graph_[anchor_].op == Op::kMatmul) {
      const ExprId home = home_in_epilogue(node).value_or(domain_.result());
      epilogue_homes_[id] = home;
    } else {
      const bool leaves_home = id != anchor_ && (node.op == Op::kView || node.op == Op::kSum) && !reads_at_home(node);
      if (leaves_home && node.op == Op::kSum) ++column_sums_;
      joined.is_column_sum = follows_column_sum(id) || (leaves_home && node.op == Op::kSum);
      joined.is_end = leaves_home || joined.is_column_sum;
    }
    spine_.push_back(id);
    if (std::exchange(marks_[id], joined).is_input) std::erase(inputs_, id);
    // A matmul's tiles are a poor place for work that does not need its result.
    const bool grows_back = graph_[anchor_].op != Op::kMatmul && (id != anchor_ || anchor_reads_at_home_);
    for (const NodeId operand : node.operands) {
      if (is_fill(operand)) continue;
      Marks& known = marks_[operand];
      if (known.in_spine || std::exchange(known.is_input, true)) continue;
      if (may_wait(operand)) inputs_.push_back(operand);
      if (!grows_back || starts_repetition(operand, id)) continue;
      candidates_.push_back(operand);
      try_users(operand, id);
      if (node.op_class() == OpClass::kReduction && !auction_.is_open(operand)) try_cousins(operand, id);
    }
    try_users(id, id);
  }

  // Whether its users would save nothing by sharing a kernel: it is one number, or a mask that each of them repeats.
  // All the layers of a model may have it in common, and a kernel of them all would be cut wherever its budget ended.
  [[nodiscard]] bool is_common_trifle(NodeId id) const {
    const Node& node = graph_[id];
    if (node.op == Op::kView && graph_.operand(node).elements() == 1) return !in_spine(node.operands[0]);
    return node.repetition > 0 && cheaply_read_bytes(auction_, id) == 0;
  }

  void try_users(NodeId id, NodeId near) {
    if (is_common_trifle(id)) return;
    const std::span<const NodeId> users = auction_.users(id);
    const std::ptrdiff_t middle = std::ranges::lower_bound(users, near) - users.begin();
    const std::ptrdiff_t first = std::max<std::ptrdiff_t>(0, middle - (kMostUsersTried / 2));
    const std::ptrdiff_t last = std::min(std::ssize(users), first + kMostUsersTried);
    for (std::ptrdiff_t i = first; i < last; ++i) {
      if (!starts_repetition(id, users[i])) candidates_.push_back(users[i]);
    }
  }

  // The reductions of what a stored value was made from, such as `sum(dy)` beside `sum(dy * y)`, can share a launch.
  void try_cousins(NodeId stored, NodeId near) {
    if (graph_[stored].op_class() != OpClass::kElementwise) return;
    const std::ptrdiff_t first = std::ssize(candidates_);
    for (const NodeId operand : graph_[stored].operands) try_users(operand, near);
    const auto is_other = [&](NodeId id) { return graph_[id].op_class() != OpClass::kReduction; };
    candidates_.erase(std::remove_if(candidates_.begin() + first, candidates_.end(), is_other), candidates_.end());
  }

  // A spine that grew across such a use would compute the repeated op beside the first, and have to store it.
  [[nodiscard]] bool starts_repetition(NodeId operand, NodeId user) const {
    return graph_[user].repetition > graph_[operand].repetition;
  }

  const Auction& auction_;
  const Graph& graph_;
  NodeId anchor_;
  AfterReduction after_reduction_;
  const Attention* attention_;
  KernelBudget& budget_;
  IndexAlgebra algebra_;
  Domain domain_;

  bool anchor_reads_at_home_ = false;
  int column_sums_ = 0;
  absl::flat_hash_map<NodeId, Marks> marks_;
  std::vector<NodeId> spine_;
  std::vector<NodeId> inputs_;  // Those that may wait for another node.
  std::vector<NodeId> candidates_;
  absl::flat_hash_map<NodeId, ExprId> epilogue_homes_;
  std::vector<std::pair<const Node*, bool>> judged_;  // What `reads_at_home` has said.
};

}  // namespace

std::vector<NodeId> grow_spine(const Auction& auction, NodeId anchor, AfterReduction after_reduction,
                               const Attention* attention, KernelBudget& budget) {
  return Spine(auction, anchor, after_reduction, attention, budget).grow();
}

}  // namespace sinter
