// Growing a segment that fits one kernel. `grow_segment`, which is public, is defined here too.
//
// First the spine grows from the anchor (`spine.h`). Then the producers of the spine's inputs are absorbed: they are
// computed at whatever position a view asks for, so they can never be stored.
#pragma once

#include <optional>

#include "fusers/kernels/growth/attention_pattern.h"
#include "sinter/provider.h"

namespace sinter {

/// The segment that holds all of an attention that ends at `anchor`, if that fits a kernel.
std::optional<Offer> grow_around(const Auction& auction, NodeId anchor, const Attention& attention);

}  // namespace sinter
