// The `reduce_broadcasted` provider: reductions whose results are broadcast back, as in a softmax or a norm.
#pragma once

#include "sinter/provider.h"

namespace sinter {

Bid bid_reduce_broadcasted(const Auction& auction, NodeId anchor);

}  // namespace sinter
