// The `attention` provider: matmul, scale, mask or bias, softmax and matmul in one kernel that stores no scores.
#pragma once

#include "sinter/provider.h"

namespace sinter {

Bid bid_attention(const Auction& auction, NodeId anchor);

}  // namespace sinter
