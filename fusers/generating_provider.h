// What the built-in providers have in common: they differ only in their names, their bids, their round and their
// lowering.
#pragma once

#include <memory>
#include <string>

#include "sinter/fusion.h"
#include "sinter/provider.h"

namespace sinter {

using BidFunction = Bid (*)(const Auction& auction, NodeId anchor);
using GenerateFunction = decltype(&generate_variant);

/// A provider whose segments become generated kernels.
std::shared_ptr<const Provider> make_generating_provider(std::string name, BidFunction bid,
                                                         Round round = Round::kSegments,
                                                         GenerateFunction generate = generate_variant);

}  // namespace sinter
