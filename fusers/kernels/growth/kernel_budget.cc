#include "fusers/kernels/growth/kernel_budget.h"

namespace sinter {
namespace {

// In the op table's costs. A kernel this long compiles in a few hundred milliseconds, and is bound by arithmetic.
constexpr std::int64_t kMostInstructions = 1024;
// What any node adds in loads, conversions and index arithmetic.
constexpr int kInstructionsPerNode = 4;
// A buffer's address, or a scalar.
constexpr std::int64_t kPointerBytes = 8;
// The sizes that finding one coordinate takes: two divisions, a remainder and a stride. Where it takes more,
// and the argument block overflows, `generalize` compiles the rest into the kernel.
constexpr std::int64_t kSizesPerAxis = 8;
// For the extents, and for the core's own index arithmetic.
constexpr std::int64_t kReservedBytes = 512;
// The nodes that a dequantize is as long as, where its shifts and indices are not constants.
constexpr int kNodesPerDequantize = 12;

std::int64_t instructions(const Node& node) {
  return info(node.op).cost + (kInstructionsPerNode * (node.op == Op::kDequantize ? kNodesPerDequantize : 1));
}

std::int64_t index_bytes(const Node& node, std::int64_t axes) {
  return axes * kSizesPerAxis * (node.elements() >> 30 == 0 ? 4 : 8);
}

// The axes of a view that take a step, once neighbours that step as one are merged.
std::int64_t moving_axes(const Node& view) {
  std::int64_t count = 0;
  std::int64_t outer_stride = 0;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) continue;
    const std::int64_t stride = view.attributes[axis + 1];
    if (stride != 0 && outer_stride != stride * view.shape[axis]) ++count;
    outer_stride = stride;
  }
  return count;
}

}  // namespace

std::int64_t most_arguments(const DeviceProperties& device) {
  return (device.max_argument_bytes - kReservedBytes) / kPointerBytes;
}

KernelBudget::KernelBudget(const Auction& auction)
    : graph_(auction.graph()),
      argument_bytes_(auction.costs().device().max_argument_bytes - kReservedBytes),
      instructions_(kMostInstructions) {}

std::int64_t KernelBudget::argument_bytes(const Node& node) const {
  std::int64_t bytes = kPointerBytes;
  if (node.op == Op::kConcat || node.op == Op::kTake) bytes += index_bytes(node, 1 + std::ssize(node.operands));
  for (const NodeId id : node.operands) {
    bytes += kPointerBytes;
    if (graph_[id].op != Op::kView) continue;
    bytes += index_bytes(graph_[id], moving_axes(graph_[id]));
  }
  return bytes;
}

bool KernelBudget::allows(const Node& node, std::size_t copies) const {
  const auto count = static_cast<std::int64_t>(copies);
  return count * instructions(node) <= instructions_ && count * argument_bytes(node) <= argument_bytes_;
}

void KernelBudget::spend(const Node& node, std::size_t copies) {
  const auto count = static_cast<std::int64_t>(copies);
  instructions_ -= count * instructions(node);
  argument_bytes_ -= count * argument_bytes(node);
}

bool KernelBudget::try_spend(const Node& node, std::size_t copies) {
  if (!allows(node, copies)) return false;
  spend(node, copies);
  return true;
}

}  // namespace sinter
