// Growing a segment that fits one kernel.
//
// First the *spine* grows from the anchor, through producers, users and siblings that are computed at their home (see
// `Domain`). Any of these can be stored. Then the producers of the spine's inputs are absorbed: they are computed at
// whatever position a view asks for, so they can never be stored.
#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "fusers/kernels/attention_pattern.h"
#include "fusers/kernels/cheap_prologue.h"
#include "fusers/kernels/domain.h"
#include "fusers/kernels/kernel_budget.h"
#include "fusers/kernels/prologue.h"
#include "fusers/kernels/reaches.h"
#include "fusers/kernels/scheduling.h"
#include "fusers/kernels/siblings.h"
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
// Each takes a register for every element that a thread holds.
constexpr int kMostColumnSums = 3;

// Of an attention's estimated time.
constexpr double kMostScoreCredit = 0.25;

// Most segments have fewer nodes than this, so their lists never grow.
constexpr std::size_t kUsualNodes = 32;

/// What a growth has found out about a node.
struct Marks {
  bool in_spine = false;
  /// The spine reads it, and it is no fill.
  bool is_input = false;
  /// It can never join. One that would only make a cycle still may, once what is between has.
  bool is_misfit = false;
  /// A permuted result or a column sum, from which nothing follows but what finishes the sum.
  bool is_end = false;
  bool is_column_sum = false;
  bool is_owned = false;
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
        spare_seconds_(auction.costs().device().launch_seconds) {
    marks_.reserve(kUsualNodes);
    for (auto* list : {&spine_, &inputs_, &candidates_, &offer_.nodes}) list->reserve(kUsualNodes);
  }

  /// Has the segment hold all of an attention that ends at the anchor. False if it does not fit a kernel.
  bool commit_to(const Attention& attention) {
    committed_ = attention.nodes;
    statistics_ = attention.statistics;
    prologue_ = find_attention_prologue(auction_, attention);
    return std::ranges::all_of(committed_, [&](NodeId id) { return budget_.try_spend(graph_[id], 1); });
  }

  Offer run() && {
    grow_spine();
    // Users come before their operands, so a node has all its reaches when its turn comes.
    std::ranges::sort(spine_);
    while (!spine_.empty() || !pending_.empty()) {
      const NodeId id = std::max(spine_.empty() ? 0 : spine_.back(), pending_.highest());
      const Reaches reaches = pending_.take(id);
      if (!spine_.empty() && spine_.back() == id) {
        spine_.pop_back();
        settle_spine_node(id, reaches);
      } else if (is_among(committed_, id)) {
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

  void grow_spine() {
    budget_.spend(graph_[anchor_], 1);
    join(anchor_);
    if (graph_[anchor_].op == Op::kMatmul && committed_.empty()) gather_products();
    // NOLINTNEXTLINE(modernize-loop-convert): joining adds candidates.
    for (std::size_t next = 0; next < candidates_.size(); ++next) {
      const NodeId id = candidates_[next];
      const Marks known = marks(id);
      if (!known.in_spine && !known.is_misfit && auction_.is_open(id) && can_join(id)) join(id);
    }
  }

  // This comes before any epilogue, which could make a sibling wait for the anchor.
  void gather_products() {
    for (const NodeId id : find_siblings(auction_, anchor_)) {
      if (budget_.try_spend(graph_[id], 1)) join(id);
    }
    prologue_ = find_cheap_prologues(auction_, spine_);
    std::ranges::copy(find_prologue(auction_, spine_), std::back_inserter(prologue_));
    sort_and_deduplicate(prologue_);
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
    if (!outside.empty() && !statistics_.empty() && auction_.waits_for(outside, statistics_)) return true;
    const auto own = std::ranges::find(inputs_, id);
    if (own != inputs_.end()) std::iter_swap(own, inputs_.end() - 1);
    const std::span others(inputs_.data(), inputs_.size() - (own != inputs_.end() ? 1 : 0));
    return !others.empty() && auction_.waits_for(others, {&id, 1});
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
    return node.repetition > 0 && cheaply_read_bytes(id) == 0;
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

  // Users are settled before their operands, so this sees their final state.
  [[nodiscard]] bool is_needed_outside(NodeId id) const {
    if (auction_.is_demanded(id)) return true;
    // Of a value that is read all over the graph, the users that are still open are most likely those nearby.
    const auto needs = [&](NodeId user) { return auction_.is_open(user) && !marks(user).is_owned; };
    const std::span<const NodeId> users = auction_.users(id);
    const std::size_t middle = std::ranges::lower_bound(users, anchor_) - users.begin();
    for (std::size_t step = 0; step < middle || middle + step < users.size(); ++step) {
      if (step < middle && needs(users[middle - 1 - step])) return true;
      if (middle + step < users.size() && needs(users[middle + step])) return true;
    }
    return false;
  }

  // What computing the node reads of what is in memory anyway, if a few cheap ops do it.
  [[nodiscard]] std::optional<std::int64_t> cheaply_read_bytes(NodeId id) const {
    SmallVector<NodeId, 2 * kCheapNodes> stack{id};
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
      if (visited >= kCheapNodes || node.op == Op::kTake || node.op == Op::kDequantize ||
          node.op_class() > OpClass::kElementwise)
        return std::nullopt;
      cost += info(node.op).cost;
      for (const NodeId operand : node.operands) stack.push_back(operand);
    }
    return cost <= kCheapCost ? std::optional(bytes) : std::nullopt;
  }

  // Whether that costs no more than reading the node.
  [[nodiscard]] bool is_cheap(NodeId id) const {
    const std::optional<std::int64_t> bytes = cheaply_read_bytes(id);
    return bytes && *bytes <= graph_[id].bytes();
  }

  // Whether the node is a matmul's operand that no strides describe, as when heads are merged again. Written in this
  // order by the epilogue before it, it can be fetched in whole tiles.
  [[nodiscard]] bool is_shuffled_operand(NodeId id) const {
    const std::span<const NodeId> users = auction_.users(id);
    return graph_[id].op == Op::kView && graph_.operand(graph_[id]).op == Op::kView &&
           !(graph_.operand(graph_[id]).copy && only_reshapes(graph_, graph_[id])) && users.size() <= kMostUsersTried &&
           std::ranges::all_of(users, [&](NodeId user) { return graph_[user].op == Op::kMatmul; }) &&
           auction_.costs().device().target.kind != DeviceKind::kCpu && suits_an_epilogue(id);
  }

  void settle_spine_node(NodeId id, Reaches reaches) {
    const Node& node = graph_[id];
    const bool needed_outside = is_needed_outside(id);
    const auto is_left_to_others = [&] {
      return !is_shuffled_operand(id) && (node.op == Op::kView || widens(graph_, node) || is_cheap(id));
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
    if (is_among(statistics_, id) && (graph_[id].held || is_needed_outside(id))) offer_.outputs.push_back(id);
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

  // Whether the node follows from an open matmul element by element, so that an epilogue can compute it just once.
  [[nodiscard]] bool suits_an_epilogue(NodeId id) const {
    SmallVector<NodeId, 2 * kMostEpilogueNodes> reached{id};
    for (std::size_t next = 0; next < reached.size() && next < kMostEpilogueNodes; ++next) {
      const Node& node = graph_[reached[next]];
      if (!auction_.is_open(reached[next]) || node.elements() != graph_[id].elements()) continue;
      if (node.op == Op::kMatmul) return true;
      if (node.op == Op::kBarrier || (node.op != Op::kView && node.op_class() != OpClass::kElementwise)) continue;
      for (const NodeId operand : node.operands) reached.push_back(operand);
    }
    return false;
  }

  bool is_worth_absorbing(NodeId id, Reaches reaches, bool needed_outside) {
    const Node& node = graph_[id];
    if (reaches.size() > kMostCopies) return false;
    if (is_among(prologue_, id)) return budget_.try_spend(node, reaches.size());
    if (node.op_class() > OpClass::kElementwise) return false;
    if (std::ranges::any_of(reaches, &Reach::feeds_matmul)) return false;
    if (auction_.is_demanded(id) || (needed_outside && !is_cheap(id))) return false;

    // Under a broadcast it is computed again and again, which must not cost more than the traffic that it saves.
    // Widening costs no more than loading the wider value would.
    double repeats = -static_cast<double>(node.elements());
    for (const Reach& reach : reaches) repeats += widens(graph_, node) ? 0 : reach.points;
    if (repeats > 0 && suits_an_epilogue(id)) return false;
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
    if (owned) marks_[id].is_owned = true;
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
  AfterReduction after_reduction_;
  IndexAlgebra algebra_;
  Domain domain_;
  KernelBudget budget_;

  bool anchor_reads_at_home_ = false;
  int column_sums_ = 0;
  absl::flat_hash_map<NodeId, Marks> marks_;
  std::vector<NodeId> spine_;
  std::vector<NodeId> inputs_;  // Those that may wait for another node.
  std::vector<NodeId> candidates_;
  std::vector<NodeId> committed_;
  std::vector<NodeId> statistics_;  // Those of the above that may be stored.
  std::vector<NodeId> prologue_;    // Producers that are absorbed whatever they cost.
  absl::flat_hash_map<NodeId, ExprId> epilogue_homes_;
  std::vector<std::pair<const Node*, bool>> judged_;  // What `reads_at_home` has said.

  PendingReaches pending_;
  std::uint32_t last_path_ = 0;
  double spare_seconds_;
  Offer offer_;
};

}  // namespace

Offer grow_segment(const Auction& auction, NodeId anchor, AfterReduction after_reduction) {
  return Growth(auction, anchor, after_reduction).run();
}

Bid grow_attention(const Auction& auction, NodeId anchor) {
  const Graph& graph = auction.graph();
  const auto attention = find_attention(graph, graph[anchor], [&](NodeId id) { return auction.is_open(id); });
  if (!attention) return Pass{};
  if (auto misfit = attention_misfit(attention->extents, attention->scores.size(), auction.costs().device()))
    return Refusal{std::move(*misfit)};
  if (auto obstacle = attention_obstacle(auction, anchor, *attention)) return Refusal{std::move(*obstacle)};
  Growth growth(auction, anchor, AfterReduction::kStayReduced);
  if (!growth.commit_to(*attention)) return Refusal{"the ops on the scores are too many for one kernel"};
  Offer offer = std::move(growth).run();
  if (auction.costs().device().target.kind != DeviceKind::kCpu) {
    offer.efficiency = gpu_attention_efficiency(graph, offer, attention->scores, auction.costs());
  }
  // In the cost model arithmetic hides traffic altogether, which would leave it to chance whether the scores of a large
  // head are stored. So the offer is credited with writing and reading them.
  const CostModel& costs = auction.costs();
  const double busy = costs.seconds(CostModel::work(graph, offer.nodes, offer.outputs), offer.efficiency) -
                      costs.device().launch_seconds;
  const double spared =
      2.0 * static_cast<double>(graph.operand(graph[anchor]).bytes()) / costs.device().bytes_per_second;
  offer.efficiency *= 1 + std::min(spared / busy, kMostScoreCredit);
  return offer;
}

}  // namespace sinter
