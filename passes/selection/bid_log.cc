#include "passes/selection/bid_log.h"

#include <algorithm>
#include <tuple>

#include "fusers/segment.h"

namespace sinter {
namespace {

void keep_best(std::vector<LosingBid>& bids, const LosingBid& bid) {
  const auto same = std::find_if(bids.begin(), bids.end(), [&](const auto& b) { return b.provider == bid.provider; });
  if (same == bids.end()) {
    bids.push_back(bid);
  } else if (bid.score > same->score) {
    *same = bid;
  }
}

void keep_once(std::vector<RefusedBid>& refusals, const RefusedBid& refusal) {
  if (std::find(refusals.begin(), refusals.end(), refusal) == refusals.end()) refusals.push_back(refusal);
}

}  // namespace

void BidLog::add_offer(std::span<const NodeId> owned, const LosingBid& bid) {
  for (const NodeId id : owned) {
    // Segments share views and fills freely, so wanting one makes nobody a rival.
    if (!is_view_or_fill(graph_[id])) keep_best(offers_[id], bid);
  }
}

void BidLog::add_refusal(NodeId anchor, const RefusedBid& refusal) { keep_once(refusals_[anchor], refusal); }

std::vector<LosingBid> BidLog::rivals(std::span<const NodeId> nodes, std::string_view winner) const {
  std::vector<LosingBid> rivals;
  for (const NodeId id : nodes) {
    for (const LosingBid& bid : offers_[id]) {
      if (bid.provider != winner) keep_best(rivals, bid);
    }
  }
  std::sort(rivals.begin(), rivals.end(), [](const LosingBid& a, const LosingBid& b) {
    return std::tie(b.score, a.provider) < std::tie(a.score, b.provider);
  });
  return rivals;
}

std::vector<RefusedBid> BidLog::refusals(std::span<const NodeId> nodes) const {
  std::vector<RefusedBid> distinct;
  for (const NodeId id : nodes) {
    for (const RefusedBid& refusal : refusals_[id]) keep_once(distinct, refusal);
  }
  return distinct;
}

}  // namespace sinter
