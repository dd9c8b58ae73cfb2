// The `small_rows` provider: a function of a few numbers at each of many points, written out for one thread.
#pragma once

#include "sinter/provider.h"

namespace sinter {

Bid bid_small_rows(const Auction& auction, NodeId anchor);

}  // namespace sinter
