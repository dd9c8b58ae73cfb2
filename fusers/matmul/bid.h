// The `matmul` provider: a matmul that reads through views, with the elementwise ops after it as its epilogue.
#pragma once

#include "sinter/provider.h"

namespace sinter {

Bid bid_matmul(const Auction& auction, NodeId anchor);

}  // namespace sinter
