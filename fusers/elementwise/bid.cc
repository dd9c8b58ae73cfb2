#include "fusers/elementwise/bid.h"

#include <algorithm>

#include "fusers/segment.h"
#include "sinter/fusion.h"

namespace sinter {
namespace {

bool is_elementwise(const Node& node) { return node.op_class() <= OpClass::kElementwise; }

// Whether the segment of some open user, directly or beyond a view, will take the node in.
bool has_absorbing_user(const Auction& auction, NodeId id, bool through_views) {
  return std::ranges::any_of(auction.users(id), [&](NodeId user) {
    const Node& node = auction.graph()[user];
    if (!auction.is_open(user) || !is_elementwise(node)) return false;
    return node.op != Op::kView || auction.is_demanded(user) ||
           (through_views && has_absorbing_user(auction, user, false));
  });
}

}  // namespace

// Only the ends of chains bid, which keeps the bidding linear: the ops before them are in their offers.
Bid bid_elementwise(const Auction& auction, NodeId anchor) {
  const Node& node = auction.graph()[anchor];
  if (node.op == Op::kScatter) return grow_segment(auction, anchor);
  if (!is_elementwise(node)) return Pass{};
  const bool is_free = is_view_or_fill(node) || node.op == Op::kDequantize || is_pad(auction.graph(), node);
  if (!auction.is_demanded(anchor) && (is_free || has_absorbing_user(auction, anchor, true))) return Pass{};
  return grow_segment(auction, anchor);
}

}  // namespace sinter
