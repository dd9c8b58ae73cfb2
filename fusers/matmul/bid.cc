#include "fusers/matmul/bid.h"

#include "sinter/fusion.h"

namespace sinter {

Bid bid_matmul(const Auction& auction, NodeId anchor) {
  if (auction.graph()[anchor].op != Op::kMatmul) return Pass{};
  return grow_segment(auction, anchor);
}

}  // namespace sinter
