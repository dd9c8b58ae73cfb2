#include "passes/selection/selector.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>

#include "fusers/segment.h"
#include "passes/selection/appraiser.h"
#include "passes/selection/auction_state.h"
#include "passes/selection/run_order.h"

namespace sinter {
namespace {

/// A valid offer that waits for its turn.
struct Candidate {
  bool is_favoured = false;
  /// Its score plus its prospect.
  double merit = 0;
  std::size_t bidder = 0;
  NodeId anchor = 0;
  /// `AuctionState::time()` when it was made.
  std::uint32_t time = 0;
  double seconds = 0;
  Offer offer;

  /// The greatest goes first: a favoured one, then the best merit, then the earlier provider, then the later anchor.
  friend bool operator<(const Candidate& a, const Candidate& b) {
    return std::tie(a.is_favoured, a.merit, b.bidder, a.anchor, a.time) <
           std::tie(b.is_favoured, b.merit, a.bidder, b.anchor, b.time);
  }
};

/// A round in which somebody bids, and the positions of those who do.
struct Lineup {
  Round round;
  std::vector<std::size_t> bidders;
};

std::vector<Lineup> schedule_rounds(std::span<const Bidder> bidders) {
  std::vector<Lineup> lineups;
  for (const Round round : {Round::kSegments, Round::kPacking}) {
    Lineup lineup{round, {}};
    for (std::size_t i = 0; i < bidders.size(); ++i) {
      if (bids_in(bidders[i], round)) lineup.bidders.push_back(i);
    }
    if (!lineup.bidders.empty()) lineups.push_back(std::move(lineup));
  }
  return lineups;
}

class Selector {
 public:
  Selector(const Graph& graph, const CostModel& costs, std::span<const Bidder> bidders, BidLog* log,
           const Favours& favours)
      : graph_(graph),
        bidders_(bidders),
        log_(log),
        favours_(favours),
        state_(graph, costs),
        appraiser_(state_),
        asked_at_(bidders.size() * graph.size()) {}

  Selection run(std::span<const Commission> commissions, const Bidder& fallback) {
    for (const auto& [bidder, offer] : commissions) {
      award(*bidder, make_segment(graph_, offer), appraiser_.seconds(offer));
    }
    for (auto favour = favours_.rbegin(); favour != favours_.rend(); ++favour) {
      if (favour->second == kUnfusedProvider) run_alone(fallback, favour->first);
    }
    const std::vector<Lineup> lineups = schedule_rounds(bidders_);
    for (const Lineup& lineup : lineups) {
      state_.begin(lineup.round);
      for (NodeId id = 0; id < graph_.size(); ++id) ask_all(lineup, id);
      settle(lineup);
    }
    // The last open node has no open user, so it is demanded. What was won meanwhile may have made it worth a bid.
    for (NodeId id = graph_.size(); id-- > 0;) {
      for (const Lineup& lineup : lineups) {
        if (!state_.is_open(id)) break;
        state_.begin(lineup.round);
        ask_about_demanded(lineup, id);
        settle(lineup);
      }
      run_alone(fallback, id);
    }
    return {in_run_order(graph_, std::move(winners_)), appraiser_.unfused_seconds()};
  }

 private:
  std::uint32_t& asked_at(std::size_t bidder, NodeId anchor) { return asked_at_[anchor * bidders_.size() + bidder]; }

  void run_alone(const Bidder& fallback, NodeId id) {
    if (!state_.is_open(id)) return;
    const Offer offer = offer_alone(graph_, id, [&](NodeId node) { return state_.is_open(node); });
    award(fallback, make_segment(graph_, offer), appraiser_.seconds(offer));
  }

  [[nodiscard]] bool favours(std::size_t bidder, std::span<const NodeId> owned) const {
    return !favours_.empty() && std::ranges::any_of(owned, [&](NodeId id) {
      const auto favour = favours_.find(id);
      return favour != favours_.end() && favour->second == bidders_[bidder].name;
    });
  }

  void refuse(std::size_t bidder, NodeId anchor, std::string reason) {
    if (log_ != nullptr) log_->add_refusal(anchor, {bidders_[bidder].name, std::move(reason)});
  }

  /// The answer supersedes the bidder's earlier one for this anchor.
  void ask(std::size_t bidder, NodeId anchor) {
    if (!state_.is_open(anchor) || std::exchange(asked_at(bidder, anchor), state_.time()) == state_.time()) return;
    Bid bid = ask_fuser(bidders_[bidder], state_, anchor);
    if (std::holds_alternative<LayoutOffer>(bid)) bid = Refusal{"its offer is not valid: the layout round is over"};
    if (auto* refusal = std::get_if<Refusal>(&bid)) refuse(bidder, anchor, std::move(refusal->reason));
    if (auto* offer = std::get_if<Offer>(&bid)) consider(bidder, anchor, std::move(*offer));
  }

  void ask_all(const Lineup& lineup, NodeId anchor) {
    for (const std::size_t bidder : lineup.bidders) ask(bidder, anchor);
  }

  /// A demanded view is best stored by whoever computes its source, so that is asked about too.
  void ask_about_demanded(const Lineup& lineup, NodeId id) {
    ask_all(lineup, id);
    for (int length = 0; length < kMaxViewChain && state_.is_open(id) && graph_[id].op == Op::kView; ++length) {
      id = graph_[id].operands[0];
      ask_all(lineup, id);
    }
  }

  void consider(std::size_t bidder, NodeId anchor, Offer offer) {
    sort_and_deduplicate(offer.nodes);
    sort_and_deduplicate(offer.outputs);
    if (const auto fault = find_fault(state_, offer)) {
      refuse(bidder, anchor, "its offer is not valid: " + *fault);
      return;
    }

    const Segment segment = make_segment(graph_, offer);
    const std::vector<NodeId> owned = state_.would_own(segment);
    const double seconds = appraiser_.seconds(offer);
    const double score = appraiser_.score(segment, owned, seconds);
    if (log_ != nullptr) log_->add_offer(owned, {bidders_[bidder].name, score, static_cast<int>(offer.nodes.size())});
    // A loss is still worth taking where no generated kernel could run the op instead.
    const bool has_fallback = state_.costs().device().runs_generated_kernels && graph_[anchor].op != Op::kCall;
    const bool is_favoured = favours(bidder, owned);
    if (const double merit = score + appraiser_.prospect(segment, owned); merit >= 0 || !has_fallback || is_favoured) {
      queue_.push_back({is_favoured, merit, bidder, anchor, state_.time(), seconds, std::move(offer)});
      std::push_heap(queue_.begin(), queue_.end());
    }
  }

  /// Awards offers, best first, until none is left.
  void settle(const Lineup& lineup) {
    while (!queue_.empty()) {
      std::pop_heap(queue_.begin(), queue_.end());
      const Candidate best = std::move(queue_.back());
      queue_.pop_back();
      if (asked_at(best.bidder, best.anchor) != best.time) continue;
      if (state_.changed_since(best.offer.nodes, best.time)) {
        ask(best.bidder, best.anchor);
        continue;
      }
      Segment segment = make_segment(graph_, best.offer);
      if (state_.would_close_cycle(segment)) {
        refuse(best.bidder, best.anchor, "its offer would close a cycle: an input waits for one of its outputs");
        continue;
      }
      award(bidders_[best.bidder], std::move(segment), best.seconds);
      for (const NodeId input : winners_.back().segment.inputs) ask_about_demanded(lineup, input);
    }
  }

  /// What the segment owns is worked out anew: earlier wins may have left it the last user of a recomputed node.
  void award(const Bidder& bidder, Segment segment, double seconds) {
    std::vector<NodeId> owned = state_.would_own(segment);
    const double score = appraiser_.score(segment, owned, seconds);
    state_.award(segment, owned);
    winners_.push_back({&bidder, std::move(segment), std::move(owned), seconds, score});
  }

  const Graph& graph_;
  std::span<const Bidder> bidders_;
  BidLog* log_;
  const Favours& favours_;
  AuctionState state_;
  Appraiser appraiser_;
  /// When each bidder was last asked about each node.
  std::vector<std::uint32_t> asked_at_;
  /// A heap.
  std::vector<Candidate> queue_;
  std::vector<Winner> winners_;
};

}  // namespace

Selection select_segments(const Graph& graph, const CostModel& costs, std::span<const Bidder> bidders,
                          std::span<const Commission> commissions, const Bidder& fallback, BidLog* log,
                          const Favours& favours) {
  return Selector(graph, costs, bidders, log, favours).run(commissions, fallback);
}

}  // namespace sinter
