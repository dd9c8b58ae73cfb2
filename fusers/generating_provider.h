// What the built-in providers have in common: they differ only in their names, their bids and their round.
#pragma once

#include <memory>
#include <string>

#include "sinter/provider.h"

namespace sinter {

using BidFunction = Bid (*)(const Auction& auction, NodeId anchor);

/// A provider whose segments become generated kernels.
std::shared_ptr<const Provider> make_generating_provider(std::string name, BidFunction bid,
                                                         Round round = Round::kSegments);

}  // namespace sinter
