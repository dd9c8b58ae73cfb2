// The `merged_heads` provider: it keeps a GPU from storing a matmul's result in two orders.
#pragma once

#include "sinter/provider.h"

namespace sinter {

/// A product whose axes are permuted and merged for another matmul is stored in that order, as attention's heads are.
/// For such a permutation, this has the product's other users, such as a backward pass, read that copy too.
Bid bid_merged_heads(const Auction& auction, NodeId anchor);

}  // namespace sinter
