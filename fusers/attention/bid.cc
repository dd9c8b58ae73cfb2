#include "fusers/attention/bid.h"

#include "sinter/fusion.h"

namespace sinter {

Bid bid_attention(const Auction& auction, NodeId anchor) { return grow_attention(auction, anchor); }

}  // namespace sinter
