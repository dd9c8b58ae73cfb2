// Following the channel axis through a graph. It is axis 1 of an activation, whatever the rank.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sinter/provider.h"

namespace sinter {

/// Whether the node is part of a convolution.
bool is_in_convolution(const Node& node);

/// The order of `rank` axes in which `count` of them, from `axis` on, have moved to the end.
AxisOrder with_last(int axis, std::size_t rank, int count = 1);

/// Whether the node's bytes would differ if its channels came last.
bool has_layout(const Node& node);

/// How far apart in memory two neighbouring channels of a node with a layout are, behind any views.
std::int64_t channel_step(const Graph& graph, NodeId id);

/// The stride of the last axis that has more than one element; 0 if none has.
std::int64_t innermost_stride(const View& view);

/// Whether the node is a view whose innermost axis is its operand's channels.
bool turns_channels_last(const Graph& graph, const Node& node);

/// Whether the node is a view of a convolution's matmul that puts its columns on the channel axis.
bool is_convolution_result(const Graph& graph, NodeId id);

/// Whether the node can be computed channels-last from operands that are. A pad of the channels is not: a matmul would
/// absorb it, and read the short runs that it is there to lengthen. It is copied instead.
bool can_be_channels_last(const Graph& graph, NodeId id);

/// A node, and where its channels are.
struct Placed {
  NodeId node = 0;
  /// They are split over axes 1 and 2, as within a group norm.
  bool is_grouped = false;
};

/// Whether `user` and its operand `source` can both be channels-last, with no change of layout between them.
bool are_joined(const Graph& graph, Placed source, Placed user);

/// The convolutions' matmuls that read the node as their input, through views and pads.
std::vector<NodeId> convolutions_fed_by(const Auction& auction, NodeId id);

/// What a matmul fetches when it reads the node: the value behind the views and pads that keep its channels.
NodeId behind_views_and_pads(const Graph& graph, NodeId id);

}  // namespace sinter
