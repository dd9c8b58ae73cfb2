// The norm before a matrix-vector product, which each workgroup of the product can do for itself.
#pragma once

#include <vector>

#include "sinter/provider.h"

namespace sinter {

/// The open nodes from which the vector of `matmul` is made, in ascending order, if they are worth doing in its
/// kernel: some reduce the whole vector, nothing else needs any, and the matrix is read by rows. Otherwise none.
std::vector<NodeId> find_prologue(const Auction& auction, NodeId matmul);

}  // namespace sinter
