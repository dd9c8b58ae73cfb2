#include "passes/routing/site.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fusers/segment.h"
#include "ir/block_format.h"

namespace sinter {
namespace {

// Waiting for a device to finish takes several times as long as a launch.
constexpr double kLaunchesPerWait = 4;

// The dtype in which the device lacks the primitive, if it does.
std::optional<DType> lacking_dtype(const OpSet& ops, const Graph& graph, const Node& node) {
  const DType dtype = declared_dtype(graph, node);
  if (!ops.contains(node.op, dtype)) return dtype;
  const bool converts = node.op == Op::kCast || node.op == Op::kBitcast;
  return converts && !ops.contains(node.op, node.dtype) ? std::optional(node.dtype) : std::nullopt;
}

// The node or an operand, if one is beyond the device's limits.
const Node* find_too_large(const Capabilities& limits, const Graph& graph, const Node& node) {
  const auto is_too_large = [&](const Node& value) {
    return std::ssize(value.shape) > limits.max_rank || value.elements() > limits.max_elements;
  };
  for (const NodeId operand : node.operands) {
    if (is_too_large(graph[operand])) return &graph[operand];
  }
  return is_too_large(node) ? &node : nullptr;
}

}  // namespace

bool Site::has(const Graph& graph, NodeId id) const {
  const Node& node = graph[id];
  if (node.op == Op::kInput) return true;
  if (find_too_large(*capabilities, graph, node) != nullptr) return false;
  if (node.op == Op::kCall) return matcher.match(graph, id).best.kernel != nullptr;
  if (node.op == Op::kDequantize) {
    return capabilities->ops.contains(Op::kView, node.dtype) &&
           std::ranges::count(capabilities->quantized_formats, block_format(node).name) > 0;
  }
  return !lacking_dtype(capabilities->ops, graph, node);
}

bool Site::has_all(const Graph& graph) const {
  std::vector<bool> is_optional(graph.size());
  for (NodeId id = graph.size(); id-- > 0;) {
    if (graph[id].op == Op::kEither) {
      is_optional[graph[id].operands[1]] = true;
    } else if (!is_optional[id] && !has(graph, id)) {
      return false;
    }
  }
  return true;
}

std::string Site::lack(const Graph& graph, NodeId id) const {
  const Node& node = graph[id];
  const std::string op(node.op == Op::kCall ? node.tag : info(node.op).name);
  if (const Node* large = find_too_large(*capabilities, graph, node)) {
    return absl::StrCat(op, " for shape ", to_string(large->shape));
  }
  if (node.op == Op::kDequantize) {
    return absl::StrCat(op, " from ", std::string(block_format(node).name), " to ", std::string(name(node.dtype)));
  }
  if (node.op != Op::kCall) {
    return absl::StrCat(op, " in ",
                        std::string(name(lacking_dtype(capabilities->ops, graph, node).value_or(node.dtype))));
  }
  const std::vector<std::string> objections = matcher.match(graph, id).objections;
  return absl::StrCat("a kernel for ", op, objections.empty() ? "" : " (" + absl::StrJoin(objections, "; ") + ")");
}

double move_seconds(const Site& from, const Site& to, double bytes) {
  const auto seconds_on = [&](const DeviceProperties& device) {
    return (kLaunchesPerWait * device.launch_seconds) + (bytes / device.transfer_bytes_per_second);
  };
  return seconds_on(*from.properties) + seconds_on(*to.properties);
}

}  // namespace sinter
