// Casts, scales and the like before a matmul, which its kernel can do again for each tile that reads their result.
#pragma once

#include <span>
#include <vector>

#include "sinter/provider.h"

namespace sinter {

/// The open nodes behind the operands of a matmul and its siblings that take less time in their kernel than in one of
/// their own. Such a prologue is all that lies between an operand and memory, and nothing else needs it.
std::vector<NodeId> find_cheap_prologues(const Auction& auction, std::span<const NodeId> matmuls);

}  // namespace sinter
