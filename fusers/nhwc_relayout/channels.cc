#include "fusers/nhwc_relayout/channels.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/view.h"

namespace sinter {
namespace {

// A convolution's views and pads, from its input to its matmul, are fewer than this. It bounds each search.
constexpr int kLongestPath = 16;

/// The elements of one channel of one image.
std::int64_t plane(const Node& node) { return node.elements() / (node.shape[0] * node.shape[1]); }

bool is_convolution(const Node& node) { return node.op == Op::kMatmul && is_in_convolution(node); }

bool gives_position(const Node& node) { return node.op == Op::kArgMax || node.op == Op::kArgMin; }

/// The position in its operand that a view reads for one of its own.
std::int64_t source_position(const View& view, std::int64_t position) {
  std::int64_t result = view.offset;
  for (std::size_t axis = view.shape.size(); axis-- > 0; position /= view.shape[axis]) {
    result += position % view.shape[axis] * view.strides[axis];
  }
  return result;
}

/// If the node is a concat of one value and constants or scalars, that value.
std::optional<NodeId> padded_value(const Graph& graph, const Node& node) {
  const auto is_value = [&](NodeId id) { return graph[id].op != Op::kConstant && graph[id].op != Op::kScalar; };
  if (node.op != Op::kConcat || std::ranges::count_if(node.operands, is_value) != 1) return std::nullopt;
  return *std::ranges::find_if(node.operands, is_value);
}

bool pads_channels(const Graph& graph, const Node& node) { return padded_value(graph, node) && node.axis() == 1; }

/// The channels must still be axis 1 of the result, and positions must be counted as before.
bool can_reduce_channels_last(const Node& node, const Node& operand) {
  if (node.shape.size() != operand.shape.size()) return !node.reduces(0) && !node.reduces(1);
  return !node.reduces(1) || !gives_position(node);
}

/// Whether `view` is a reshape between `whole` and `grouped`, which is (N, groups, channels of a group, ...).
bool regroups(const Graph& graph, const Node& view, const Node& whole, const Node& grouped) {
  return has_layout(whole) && grouped.shape.size() > 3 && grouped.shape[2] > 1 && grouped.shape[0] == whole.shape[0] &&
         grouped.shape[1] * grouped.shape[2] == whole.shape[1] && only_reshapes(graph, view);
}

bool merges_groups(const Graph& graph, const Node& node) {
  return node.op == Op::kView && graph.operand(node).op_class() == OpClass::kElementwise &&
         regroups(graph, node, node, graph.operand(node));
}

/// Whether the node is a view whose channels are those of its operand, as a slice, a window or an upsampling is.
bool keeps_channels(const Graph& graph, const Node& node) {
  return node.op == Op::kView && has_layout(node) && has_layout(graph.operand(node)) &&
         node.view().strides[1] == plane(graph.operand(node));
}

}  // namespace

bool is_in_convolution(const Node& node) { return node.tag.starts_with("conv"); }

AxisOrder with_last(int axis, std::size_t rank, int count) {
  AxisOrder order;
  for (int other = 0; other < static_cast<int>(rank); ++other) order.push_back(other);
  std::rotate(order.begin() + axis, order.begin() + axis + count, order.end());
  return order;
}

bool has_layout(const Node& node) { return node.shape.size() > 2 && node.shape[1] > 1 && plane(node) > 1; }

std::int64_t channel_step(const Graph& graph, NodeId id) {
  std::int64_t first = 0;
  std::int64_t second = plane(graph[id]);
  for (int length = 0; length < kLongestPath && graph[id].op == Op::kView; ++length) {
    const View view = graph[id].view();
    first = source_position(view, first);
    second = source_position(view, second);
    id = graph[id].operands[0];
  }
  return second - first;
}

std::int64_t innermost_stride(const View& view) {
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] > 1) return view.strides[axis];
  }
  return 0;
}

bool turns_channels_last(const Graph& graph, const Node& node) {
  return node.op == Op::kView && has_layout(graph.operand(node)) &&
         innermost_stride(node.view()) == plane(graph.operand(node));
}

bool is_convolution_result(const Graph& graph, NodeId id) {
  const Node* source = &graph[id];
  for (int length = 0; length < kLongestPath && source->op == Op::kView; ++length) source = &graph.operand(*source);
  return graph[id].op == Op::kView && is_convolution(*source) && has_layout(graph[id]) && channel_step(graph, id) == 1;
}

bool can_be_channels_last(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op == Op::kView) {
    return keeps_channels(graph, node) || merges_groups(graph, node) || is_convolution_result(graph, id);
  }
  if (pads_channels(graph, node)) return false;
  if (node.op_class() == OpClass::kReduction) {
    return has_layout(graph.operand(node)) && can_reduce_channels_last(node, graph.operand(node));
  }
  return has_layout(node) &&
         (node.op_class() == OpClass::kElementwise || node.op == Op::kConcat || node.op == Op::kTake);
}

bool are_joined(const Graph& graph, Placed source, Placed user) {
  const Node& from = graph[source.node];
  const Node& to = graph[user.node];
  if (source.is_grouped && user.is_grouped) {
    const bool reduces = to.op_class() == OpClass::kReduction && to.shape.size() == from.shape.size();
    return (from.op == Op::kView || from.op_class() == OpClass::kElementwise) &&
           (to.op_class() == OpClass::kElementwise || (reduces && !gives_position(to)));
  }
  if (source.is_grouped) return merges_groups(graph, to);
  if (!has_layout(from) || !can_be_channels_last(graph, source.node)) return false;
  if (user.is_grouped) return regroups(graph, to, from, to);
  return to.op == Op::kView ? keeps_channels(graph, to) : can_be_channels_last(graph, user.node);
}

std::vector<NodeId> convolutions_fed_by(const Auction& auction, NodeId id) {
  const Graph& graph = auction.graph();
  std::vector<NodeId> convolutions;
  std::vector<NodeId> reached{id};
  for (int length = 0; length < kLongestPath && !reached.empty(); ++length) {
    std::vector<NodeId> next;
    for (const NodeId value : reached) {
      for (const NodeId user : auction.users(value)) {
        const Node& node = graph[user];
        if (is_convolution(node) && node.operands[0] == value) convolutions.push_back(user);
        if (node.op == Op::kView || padded_value(graph, node) == value) next.push_back(user);
      }
    }
    reached = std::move(next);
  }
  return convolutions;
}

NodeId behind_views_and_pads(const Graph& graph, NodeId id) {
  for (int length = 0; length < kLongestPath; ++length) {
    const Node& node = graph[id];
    const std::optional<NodeId> source = keeps_channels(graph, node) ? node.operands[0] : padded_value(graph, node);
    if (!source || !has_layout(graph[*source]) || pads_channels(graph, node)) break;
    id = *source;
  }
  return id;
}

}  // namespace sinter
