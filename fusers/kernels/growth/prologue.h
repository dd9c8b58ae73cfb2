// The norm before a matrix-vector product, which each workgroup of the product can do for itself.
#pragma once

#include <span>
#include <vector>

#include "sinter/provider.h"

namespace sinter {

/// Whether operand `side` of the matmul is contiguous along the depth.
bool is_read_by_rows(const Auction& auction, const Node& matmul, int side);

/// The open nodes from which the vector of a matmul and its siblings is made, in ascending order, if they are worth
/// doing in their kernel: some reduce the whole vector, nothing else needs any, and the matrix is read by rows.
/// Otherwise none.
std::vector<NodeId> find_prologue(const Auction& auction, std::span<const NodeId> matmuls);

}  // namespace sinter
