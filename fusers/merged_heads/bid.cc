#include "fusers/merged_heads/bid.h"

#include <algorithm>
#include <optional>

#include "ir/view.h"
#include "sinter/cost_model.h"

namespace sinter {
namespace {

// The order in which a view has the axes of `shape`, if that is all that it changes.
std::optional<AxisOrder> order_of(const View& view, const Shape& shape) {
  const Strides strides = contiguous_strides(shape);
  const auto rank = static_cast<int>(shape.size());
  AxisOrder order;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) order.push_back(axis);
  }
  for (std::size_t i = 0; i < view.shape.size(); ++i) {
    if (view.shape[i] == 1) continue;
    int axis = 0;
    while (axis < rank && (strides[axis] != view.strides[i] || shape[axis] != view.shape[i])) ++axis;
    if (axis == rank || std::ranges::count(order, axis) > 0) return std::nullopt;
    order.push_back(axis);
  }
  return order.size() == shape.size() ? std::optional(order) : std::nullopt;
}

}  // namespace

Bid bid_merged_heads(const Auction& auction, NodeId anchor) {
  const Graph& graph = auction.graph();
  const Node& node = graph[anchor];
  const DeviceProperties& device = auction.costs().device();
  if (device.target.kind == DeviceKind::kCpu || node.op != Op::kView || graph.operand(node).op != Op::kMatmul) {
    return Pass{};
  }
  const NodeId product = node.operands[0];
  const auto is_matmul = [&](NodeId user) { return graph[user].op == Op::kMatmul; };
  const auto merges_for_matmul = [&](NodeId user) {
    return graph[user].op == Op::kView && std::ranges::any_of(auction.users(user), is_matmul);
  };
  if (auction.users(product).size() == 1 || auction.is_demanded(product) ||
      std::ranges::none_of(auction.users(anchor), merges_for_matmul)) {
    return Pass{};
  }
  const std::optional<AxisOrder> order = order_of(node.view(), graph[product].shape);
  if (!order || only_reshapes(graph, node)) return Pass{};
  return LayoutOffer{.copies = {{product, *order}},
                     .seconds_saved = static_cast<double>(node.bytes()) / device.bytes_per_second};
}

}  // namespace sinter
