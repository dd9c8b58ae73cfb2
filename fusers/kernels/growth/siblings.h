// Matmuls that share their left operand, as the projections of attention and of a gated layer do, and so one kernel.
#pragma once

#include <vector>

#include "sinter/provider.h"

namespace sinter {

/// Up to two other open matmuls that are worth doing in the kernel of `matmul`. They have its shape and its left
/// operand, and none of them all waits for another.
std::vector<NodeId> find_siblings(const Auction& auction, NodeId matmul);

}  // namespace sinter
