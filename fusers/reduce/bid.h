// The `reduce` provider: reductions over the same axes, with the elementwise ops before and after them.
#pragma once

#include "sinter/provider.h"

namespace sinter {

Bid bid_reduce(const Auction& auction, NodeId anchor);

}  // namespace sinter
