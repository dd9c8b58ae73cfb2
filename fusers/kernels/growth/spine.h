// The *spine* of a segment: the anchor, and the producers, users and siblings that are computed at their home (see
// `Domain`). Any of these can be stored.
#pragma once

#include <cstddef>
#include <vector>

#include "fusers/kernels/growth/attention_pattern.h"
#include "fusers/kernels/growth/kernel_budget.h"
#include "sinter/fusion.h"

namespace sinter {

/// The users of one value that are tried, so that a value read all over the graph costs no more than any other.
inline constexpr std::ptrdiff_t kMostUsersTried = 24;
/// Most segments have fewer nodes than this, so their lists never grow.
inline constexpr std::size_t kUsualNodes = 32;

/// The nodes in the order in which they join: the anchor, a matmul's siblings, and the rest. They are charged to
/// `budget`. `attention` is the one that ends at the anchor and is to share its kernel, or null.
std::vector<NodeId> grow_spine(const Auction& auction, NodeId anchor, AfterReduction after_reduction,
                               const Attention* attention, KernelBudget& budget);

}  // namespace sinter
