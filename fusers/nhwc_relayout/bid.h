// The `nhwc_relayout` provider: it keeps values channels-last around convolutions, and repacks their weights.
#pragma once

#include "sinter/provider.h"

namespace sinter {

/// For a convolution's matmul, a copy of the weight. For the view by which it reads a value that cannot be reordered, a
/// copy of that value. For any other node that touches it, the channels-last order for the node's whole region.
Bid bid_nhwc_relayout(const Auction& auction, NodeId anchor);

}  // namespace sinter
