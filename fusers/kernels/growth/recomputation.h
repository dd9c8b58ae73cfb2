// Whether a node is better computed again by its readers, or once by the kernel before it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sinter/provider.h"

namespace sinter {

/// How far back a matmul is looked for: past a norm, a residual and an activation, with their other operands.
inline constexpr std::size_t kMostEpilogueNodes = 32;

/// What computing the node reads of what is in memory anyway, if a few cheap ops do it.
std::optional<std::int64_t> cheaply_read_bytes(const Auction& auction, NodeId id);
/// Whether that costs no more than reading the node.
bool is_cheap(const Auction& auction, NodeId id);

/// Whether the node follows from an open matmul element by element, so that an epilogue can compute it just once.
bool suits_an_epilogue(const Auction& auction, NodeId id);

}  // namespace sinter
