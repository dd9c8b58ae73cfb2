// The `elementwise` provider: elementwise ops and data movement in one loop, with any number of outputs.
#pragma once

#include "sinter/provider.h"

namespace sinter {

Bid bid_elementwise(const Auction& auction, NodeId anchor);

}  // namespace sinter
