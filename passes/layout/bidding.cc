#include "passes/layout/bidding.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "passes/selection/auction_state.h"

namespace sinter {
namespace {

bool permutes(const AxisOrder& order, const Shape& shape) {
  std::vector<int> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return std::ranges::is_permutation(order, axes);
}

std::optional<std::string> find_fault(const Graph& graph, const LayoutOffer::Reordering& reordering) {
  const auto& [id, order] = reordering;
  const Node& node = graph[id];
  const bool reduces = node.op_class() == OpClass::kReduction;
  const bool moves = node.op == Op::kView || node.op == Op::kConcat || node.op == Op::kTake;
  if (!reduces && !moves && node.op_class() != OpClass::kElementwise) return "cannot be reordered";
  if (!permutes(order, reduces ? graph.operand(node).shape : node.shape)) return "has other axes than its order";
  if (node.op != Op::kArgMax && node.op != Op::kArgMin) return std::nullopt;
  int previous = -1;
  for (const int axis : order) {
    if (node.reduces(axis) && std::exchange(previous, axis) > axis) return "would count positions in another order";
  }
  return std::nullopt;
}

std::optional<std::string> find_fault(const Graph& graph, const LayoutOffer::Copy& copy) {
  if (!permutes(copy.order, graph[copy.node].shape)) return "has other axes than its order";
  return std::nullopt;
}

/// The rule that an offer breaks, if any.
std::optional<std::string> find_fault(const Graph& graph, const LayoutOffer& offer) {
  if (offer.reorderings.empty() && offer.copies.empty()) return "it changes nothing";
  if (!std::isfinite(offer.seconds_saved)) return "its saving is not finite";
  absl::flat_hash_set<NodeId> seen;
  const auto find_among = [&](const auto& changes) -> std::optional<std::string> {
    for (const auto& change : changes) {
      if (change.node >= graph.size()) return absl::StrCat("%", change.node, " is not in the graph");
      if (!seen.insert(change.node).second) return absl::StrCat("%", change.node, " is listed twice");
      if (const auto fault = find_fault(graph, change)) return absl::StrCat("%", change.node, " ", *fault);
    }
    return std::nullopt;
  };
  const std::optional<std::string> fault = find_among(offer.reorderings);
  return fault ? fault : find_among(offer.copies);
}

class LayoutRound {
 public:
  LayoutRound(const Graph& graph, const CostModel& costs)
      : graph_(graph), state_(graph, costs), claims_(graph.size()) {}

  void ask(const Bidder& bidder) {
    std::vector<bool> offered(graph_.size());
    for (NodeId anchor = 0; anchor < graph_.size(); ++anchor) {
      if (!state_.is_open(anchor) || offered[anchor]) continue;
      Bid bid = ask_fuser(bidder, state_, anchor);
      if (std::holds_alternative<Pass>(bid)) continue;
      ExplainedLayout& answer =
          answers_.emplace_back(ExplainedLayout{.provider = bidder.name, .location = graph_[anchor].location});
      if (const auto objection = find_objection(bid)) {
        answer.objection = *objection;
        continue;
      }
      auto& offer = std::get<LayoutOffer>(bid);
      for (const auto& [id, order] : offer.reorderings) {
        offered[id] = true;
        if (graph_[id].op != Op::kView) ++answer.reorderings;
      }
      answer.copies = static_cast<int>(offer.copies.size());
      answer.score = offer.seconds_saved;
      candidates_.push_back({answers_.size() - 1, {&bidder, std::move(offer)}});
    }
  }

  /// Ties go to the earlier provider, then to the earlier anchor.
  std::vector<LayoutWinner> settle(std::vector<ExplainedLayout>* log) {
    std::ranges::sort(candidates_, {}, [](const Candidate& candidate) {
      return std::pair(-candidate.bid.offer.seconds_saved, candidate.answer);
    });
    std::vector<LayoutWinner> winners;
    for (auto& [answer, bid] : candidates_) {
      if (bid.offer.seconds_saved < 0) {
        answers_[answer].objection = "it costs more than it saves";
      } else if (const Bidder* rival = find_rival(bid.offer)) {
        answers_[answer].objection = absl::StrCat("it overlaps an offer of ", rival->name, " that won");
      } else {
        for (const auto& reordering : bid.offer.reorderings) claims_[reordering.node] = {bid.bidder};
        for (const auto& copy : bid.offer.copies) claims_[copy.node] = {bid.bidder, copy};
        winners.push_back(std::move(bid));
      }
    }
    if (log != nullptr) *log = std::move(answers_);
    return winners;
  }

 private:
  struct Candidate {
    /// Its position in `answers_`.
    std::size_t answer = 0;
    LayoutWinner bid;
  };

  /// Who has won a node, and the copy if that is what for.
  struct Claim {
    const Bidder* bidder = nullptr;
    std::optional<LayoutOffer::Copy> copy = std::nullopt;
  };

  [[nodiscard]] std::optional<std::string> find_objection(const Bid& bid) const {
    if (const auto* refusal = std::get_if<Refusal>(&bid)) {
      return refusal->reason.empty() ? "it gave no reason" : refusal->reason;
    }
    const auto* offer = std::get_if<LayoutOffer>(&bid);
    const auto fault = offer != nullptr ? find_fault(graph_, *offer) : "the layout round takes no segments";
    if (fault) return "its offer is not valid: " + *fault;
    return std::nullopt;
  }

  [[nodiscard]] const Bidder* find_rival(const LayoutOffer& offer) const {
    for (const auto& [id, order] : offer.reorderings) {
      if (claims_[id].bidder != nullptr) return claims_[id].bidder;
    }
    for (const auto& [id, order, keep] : offer.copies) {
      const auto& [bidder, copy] = claims_[id];
      if (bidder != nullptr && (!copy || copy->order != order || copy->keep != keep)) return bidder;
    }
    return nullptr;
  }

  const Graph& graph_;
  AuctionState state_;
  std::vector<ExplainedLayout> answers_;
  std::vector<Candidate> candidates_;
  /// By node.
  std::vector<Claim> claims_;
};

}  // namespace

std::vector<LayoutWinner> select_layouts(const Graph& graph, const CostModel& costs, std::span<const Bidder> bidders,
                                         std::vector<ExplainedLayout>* log) {
  LayoutRound round(graph, costs);
  for (const Bidder& bidder : bidders) {
    if (bids_in(bidder, Round::kLayouts)) round.ask(bidder);
  }
  return round.settle(log);
}

}  // namespace sinter
