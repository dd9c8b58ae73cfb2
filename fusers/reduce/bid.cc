#include "fusers/reduce/bid.h"

#include "sinter/fusion.h"

namespace sinter {

Bid bid_reduce(const Auction& auction, NodeId anchor) {
  const Node& node = auction.graph()[anchor];
  if (node.op_class() != OpClass::kReduction && node.op != Op::kScan && node.op != Op::kArgSort) return Pass{};
  return grow_segment(auction, anchor, AfterReduction::kStayReduced);
}

}  // namespace sinter
