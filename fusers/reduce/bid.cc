#include "fusers/reduce/bid.h"

#include "sinter/fusion.h"

namespace sinter {

Bid bid_reduce(const Auction& auction, NodeId anchor) {
  if (auction.graph()[anchor].op_class() != OpClass::kReduction) return Pass{};
  return grow_segment(auction, anchor, AfterReduction::kStayReduced);
}

}  // namespace sinter
