#include "sinter/cost_model.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/binary.h"

namespace sinter {
namespace {

// A multiprocessor hides the latency of memory only with about this many workgroups to switch between.
constexpr std::int64_t kWorkgroupsPerGpuUnit = 4;
// A matmul fetches each operand once per tile of the result, and its tiles are about this wide.
constexpr std::int64_t kMatmulTile = 128;
// With fewer elements of a row than this, a workgroup takes no longer than it does to wait for its cluster.
constexpr std::int64_t kLeastClusterShare = 8192;

/// A number of elements that a node's users ask for. Users at the same index share theirs; each view, concat or take
/// has an index of its own. So has each matmul, since those that share a tile each have fewer of its columns.
class Tally {
 public:
  void add(double elements, bool own_index) {
    if (own_index) {
      separate_ += elements;
    } else {
      shared_ = std::max(shared_, elements);
    }
  }
  [[nodiscard]] double total() const { return shared_ + separate_; }

 private:
  double shared_ = 0;
  double separate_ = 0;
};

/// What a kernel asks of one node: at how many elements it is evaluated, and how many distinct ones those are.
struct Demand {
  double evaluated = 0;
  double reached = 0;
};

double elements(const Node& node) { return static_cast<double>(node.elements()); }

/// The most elements of its operand that a view can read.
double footprint(const Node& view) {
  double count = 1;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.attributes[axis + 1] != 0) count *= static_cast<double>(view.shape[axis]);
  }
  return count;
}

/// What `node` asks of operand `index` in order to meet its own `demand`.
Demand demand_on_operand(const Graph& graph, const Node& node, int index, const Demand& demand) {
  const double whole = elements(graph.operand(node, index));
  // A scatter is charged for copying its old value: whether it can do without is settled later, with the memory.
  if (node.op_class() == OpClass::kReduction || node.op_class() >= OpClass::kAlongAxis) return {whole, whole};
  switch (node.op) {
    case Op::kView:
      return {demand.evaluated, std::min(demand.reached, footprint(node))};
    case Op::kConcat:
      return {demand.evaluated * whole / elements(node), demand.reached};
    case Op::kDequantize:
      return {demand.evaluated * whole / elements(node), demand.reached * whole / elements(node)};
    case Op::kMatmul: {
      const std::int64_t across = node.shape[node.shape.size() - 1 - index];
      const std::int64_t tiles = (across + kMatmulTile - 1) / kMatmulTile;
      return {whole * static_cast<double>(tiles), whole};
    }
    default:
      return demand;
  }
}

void add_arithmetic(const Graph& graph, const Node& node, double evaluated, Work& work) {
  const double cost = info(node.op).cost;
  if (node.op == Op::kMatmul) {
    const auto depth = static_cast<double>(graph.operand(node).shape.back());
    (is_half(node.dtype) ? work.matrix_flops : work.flops) += cost * elements(node) * depth;
  } else {
    work.flops += cost * (node.op_class() == OpClass::kReduction ? elements(graph.operand(node)) : evaluated);
  }
}

/// What is known of one node of a kernel, or of one of its inputs.
struct Usage {
  Tally evaluated;
  Tally reached;
  /// The kernel has the node's value once per row, and keeps it while it goes back over the row.
  bool follows_reduction = false;

  void add(const Demand& demand, bool own_index) {
    evaluated.add(demand.evaluated, own_index);
    reached.add(demand.reached, own_index);
  }
  [[nodiscard]] Demand total(const Node& node) const {
    const double whole = elements(node);
    return {follows_reduction ? std::min(evaluated.total(), whole) : evaluated.total(),
            std::min(reached.total(), whole)};
  }
};

}  // namespace

Work CostModel::work(const Graph& graph, std::span<const NodeId> nodes, std::span<const NodeId> outputs) {
  absl::flat_hash_map<NodeId, Usage> usage;
  usage.reserve(nodes.size() + 2);
  std::vector<NodeId> inputs;  // In the order of first use, so that the sum does not depend on hashing.
  for (const NodeId id : nodes) {
    bool follows_reduction = graph[id].op_class() == OpClass::kReduction;
    for (const NodeId operand : graph[id].operands) {
      const auto [entry, is_input] = usage.try_emplace(operand);
      if (is_input) inputs.push_back(operand);
      follows_reduction |= entry->second.follows_reduction;
    }
    usage[id].follows_reduction = follows_reduction;
  }

  Work work;
  for (const NodeId id : outputs) {
    usage[id].add({elements(graph[id]), elements(graph[id])}, false);
    work.bytes += static_cast<double>(graph[id].bytes());
  }
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    const Node& node = graph[*id];
    const Demand demand = usage[*id].total(node);
    add_arithmetic(graph, node, demand.evaluated, work);
    for (int index = 0; index < std::ssize(node.operands); ++index) {
      usage[node.operands[index]].add(demand_on_operand(graph, node, index, demand),
                                      node.op_class() == OpClass::kMovement || node.op == Op::kMatmul);
    }
  }
  for (const NodeId id : inputs) work.bytes += usage[id].total(graph[id]).reached * item_size(graph[id].dtype);
  return work;
}

double CostModel::occupancy(std::int64_t workgroups) const {
  const bool is_gpu = device_->target.kind != DeviceKind::kCpu && !device_->is_software;
  const std::int64_t units = device_->compute_units;
  const std::int64_t count = std::max<std::int64_t>(workgroups, 1);
  const std::int64_t turns = std::max((count + units - 1) / units, is_gpu ? kWorkgroupsPerGpuUnit : 1);
  return static_cast<double>(count) / static_cast<double>(turns * units);
}

int CostModel::workgroups_per_row(std::int64_t rows, std::int64_t length) const {
  if (!has_clusters(device_->target)) return 1;
  const std::int64_t wanted =
      std::min(device_->compute_units / std::max<std::int64_t>(rows, 1), length / kLeastClusterShare);
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(wanted, 1, kLargestCluster)));
}

double CostModel::seconds(const Work& work, double efficiency) const {
  const double matrix_rate = std::max(device_->matrix_flops_per_second, device_->flops_per_second);
  const double memory = work.bytes / device_->bytes_per_second;
  const double arithmetic = work.flops / device_->flops_per_second + work.matrix_flops / matrix_rate;
  return device_->launch_seconds + std::max(memory, arithmetic) / (work.occupancy * efficiency);
}

}  // namespace sinter
