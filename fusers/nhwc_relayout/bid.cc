#include "fusers/nhwc_relayout/bid.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "fusers/nhwc_relayout/channels.h"

namespace sinter {
namespace {

// A GPU moves memory in sectors of this size, and a CPU in lines of twice that. An element that is fetched or stored
// apart from its neighbours costs at least one.
constexpr int kSectorBytes = 32;
// Enough for a batch norm's shift, with a cast for each of its four weights.
constexpr std::size_t kMostWeightNodes = 16;

/// The time that is lost if each of the node's elements is moved by itself.
double scattered_seconds(const Auction& auction, const Node& node) {
  const double wasted_bytes = static_cast<double>(node.elements()) * (kSectorBytes - item_size(node.dtype));
  return wasted_bytes / auction.costs().device().bytes_per_second;
}

/// The time that convolutions lose by reading their input through the view `id`.
double gathering_seconds(const Auction& auction, NodeId id) {
  const Graph& graph = auction.graph();
  double seconds = 0;
  for (const NodeId matmul : convolutions_fed_by(auction, id)) {
    seconds += scattered_seconds(auction, graph.operand(graph[matmul]));
  }
  return seconds;
}

double copying_seconds(const Auction& auction, const Node& node) {
  return auction.costs().seconds({.bytes = 2 * static_cast<double>(node.bytes())});
}

/// Whether a few views, concats and elementwise ops make the node from inputs and constants, so that a copy of it can
/// be kept.
bool is_made_of_inputs(const Graph& graph, NodeId id) {
  std::vector<NodeId> nodes{id};
  bool has_input = false;
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    const Node& node = graph[nodes[next]];
    has_input |= node.op == Op::kInput;
    const bool is_fixed = node.op == Op::kInput || node.op == Op::kConstant;
    const bool follows = node.op == Op::kView || node.op == Op::kConcat || node.op_class() == OpClass::kElementwise;
    if (next == kMostWeightNodes || node.op == Op::kBarrier || (!is_fixed && !follows)) return false;
    nodes.insert(nodes.end(), node.operands.begin(), node.operands.end());
  }
  return has_input;
}

/// A filter is (groups..., K, outputs). It needs no copy if it is a plain matrix in memory, as a 1x1 filter is.
Bid bid_for_weight(const Auction& auction, const Node& matmul) {
  const Graph& graph = auction.graph();
  const Node& filter = graph.operand(matmul, 1);
  if (filter.op != Op::kView) return Pass{};
  const Node& source = graph.operand(filter);
  const Strides strides = filter.view().strides;
  const std::size_t depth = strides.size() - 2;
  const bool is_plain =
      source.op != Op::kView && source.op != Op::kConcat && (std::abs(strides[depth]) <= 1 || strides.back() == 1);
  const bool is_kept = is_made_of_inputs(graph, matmul.operands[1]);
  if (is_plain && (source.op == Op::kInput || !is_kept)) return Pass{};

  // A plain one is worth keeping for the kernel that would otherwise compute it on each run.
  const double saved = is_plain ? copying_seconds(auction, filter) : scattered_seconds(auction, filter);
  return LayoutOffer{.copies = {{matmul.operands[1], with_last(static_cast<int>(depth), strides.size()), is_kept}},
                     .seconds_saved = saved - (is_kept ? 0 : copying_seconds(auction, filter))};
}

/// A copy from which convolutions can read runs of channels, in place of the view `id`.
std::optional<LayoutOffer::Copy> copy_of_input(const Graph& graph, NodeId id) {
  const Node& view = graph[id];
  if (turns_channels_last(graph, view)) {
    const NodeId input = behind_views_and_pads(graph, view.operands[0]);
    if (can_be_channels_last(graph, input) || std::abs(channel_step(graph, input)) <= 1) return std::nullopt;
    return LayoutOffer::Copy{input, with_last(1, graph[input].shape.size())};
  }
  // The view has merged with a reshape, so the channels are not axis 1 of its operand, and may be no axis at all.
  const std::int64_t step = innermost_stride(view.view());
  if (!is_in_convolution(view) || std::abs(step) <= 1) return std::nullopt;
  const Node& source = graph.operand(view);
  if (view.elements() <= source.elements()) return LayoutOffer::Copy{id, with_last(0, view.shape.size(), 0)};
  const Strides strides = contiguous_strides(source.shape);
  const auto axis = static_cast<int>(std::ranges::find(strides, step) - strides.begin());
  if (axis == std::ssize(strides)) return std::nullopt;
  return LayoutOffer::Copy{view.operands[0], with_last(axis, strides.size())};
}

/// An activation is new on each run, so its copy is never kept.
Bid bid_for_input(const Auction& auction, NodeId view) {
  const Graph& graph = auction.graph();
  const std::optional<LayoutOffer::Copy> copy = copy_of_input(graph, view);
  if (!copy) return Pass{};
  const Node& input = graph[copy->node];
  const bool is_fill = input.op_class() == OpClass::kSource && input.op != Op::kInput;
  const double gathering = gathering_seconds(auction, view);
  if (is_fill || gathering == 0) return Pass{};
  return LayoutOffer{.copies = {*copy}, .seconds_saved = gathering - copying_seconds(auction, input)};
}

/// What the convolutions on either side of a node save if it is channels-last.
double seconds_saved_at(const Auction& auction, NodeId id) {
  const Graph& graph = auction.graph();
  double seconds = is_convolution_result(graph, id) ? scattered_seconds(auction, graph[id]) : 0;
  for (const NodeId user : auction.users(id)) {
    if (turns_channels_last(graph, graph[user])) seconds += gathering_seconds(auction, user);
  }
  return seconds;
}

/// The nodes that are joined to the anchor, and whether each is grouped.
std::map<NodeId, bool> find_region(const Auction& auction, NodeId anchor) {
  const Graph& graph = auction.graph();
  std::map<NodeId, bool> region{{anchor, false}};
  std::vector<Placed> unvisited{{anchor}};
  const auto add = [&](Placed member) {
    if (region.emplace(member.node, member.is_grouped).second) unvisited.push_back(member);
  };
  while (!unvisited.empty()) {
    const Placed member = unvisited.back();
    unvisited.pop_back();
    for (const bool is_grouped : {false, true}) {
      for (const NodeId operand : graph[member.node].operands) {
        if (are_joined(graph, {operand, is_grouped}, member)) add({operand, is_grouped});
      }
      for (const NodeId user : auction.users(member.node)) {
        if (are_joined(graph, member, {user, is_grouped})) add({user, is_grouped});
      }
    }
  }
  return region;
}

/// If the node spreads a (C, 1, kernel...) weight over the windows of a depthwise convolution, a copy as (kernel...,
/// C). If it spreads arithmetic on weights over the channels, as a batch norm does, a copy of the result.
std::optional<LayoutOffer::Copy> copy_of_channel_weights(const Graph& graph, const Node& node) {
  if (node.op != Op::kView || !has_layout(node)) return std::nullopt;
  NodeId id = node.operands[0];
  while (graph[id].op == Op::kCast || graph[id].op == Op::kView) id = graph[id].operands[0];
  const Node& weight = graph[id];
  const std::int64_t channels = node.shape[1];
  const bool is_filter = is_in_convolution(node) && weight.shape.size() > 2 && weight.shape[1] == 1 &&
                         weight.elements() > channels && node.elements() > weight.elements();
  const bool is_folded = weight.op_class() == OpClass::kElementwise && weight.elements() == channels;
  if ((!is_filter && !is_folded) || !is_made_of_inputs(graph, id)) return std::nullopt;
  return LayoutOffer::Copy{id, with_last(0, weight.shape.size()), true};
}

Bid bid_for_region(const Auction& auction, NodeId anchor) {
  if (seconds_saved_at(auction, anchor) == 0) return Pass{};
  const Graph& graph = auction.graph();
  const std::map<NodeId, bool> region = find_region(auction, anchor);
  if (region.size() == 1 && graph[anchor].op == Op::kView) return Pass{};

  LayoutOffer offer;
  std::set<NodeId> copied;
  for (const auto& [id, is_grouped] : region) {
    const Node& node = graph[id];
    const Shape& axes = node.op_class() == OpClass::kReduction ? graph.operand(node).shape : node.shape;
    offer.reorderings.push_back({id, with_last(1, axes.size(), is_grouped ? 2 : 1)});
    if (is_grouped) continue;
    offer.seconds_saved += seconds_saved_at(auction, id);
    for (const NodeId operand : node.operands) {
      const std::optional<LayoutOffer::Copy> copy = copy_of_channel_weights(graph, graph[operand]);
      if (copy && copied.insert(copy->node).second) offer.copies.push_back(*copy);
    }
  }
  return offer;
}

}  // namespace

Bid bid_nhwc_relayout(const Auction& auction, NodeId anchor) {
  const Node& node = auction.graph()[anchor];
  if (node.op == Op::kMatmul) return is_in_convolution(node) ? bid_for_weight(auction, node) : Pass{};
  if (can_be_channels_last(auction.graph(), anchor)) return bid_for_region(auction, anchor);
  return node.op == Op::kView ? bid_for_input(auction, anchor) : Pass{};
}

}  // namespace sinter
