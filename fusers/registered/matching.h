// Which registered kernels can compute a node, and at what cost.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "fusers/registered/kernel_registry.h"
#include "sinter/cost_model.h"
#include "sinter/graph.h"

namespace sinter {

/// A kernel that accepts a call.
struct Match {
  std::shared_ptr<const Kernel> kernel;
  KernelCall call;
  /// For each input, the node whose buffer the kernel reads.
  std::vector<NodeId> sources;
  /// For each of the kernel's outputs, its number among the op's.
  std::vector<std::size_t> output_numbers;
  double seconds = 0;
  /// What the cost model would expect of the same call.
  double usual_seconds = 0;
};

struct Matches {
  /// Without a kernel if none accepts.
  Match best;
  /// Why each other kernel for the op, backend and dtypes does not run, as "name: reason".
  std::vector<std::string> objections;
  /// The other kernels that accept, in the registry's order.
  std::vector<Match> others;
};

/// Finds the kernels of one device.
class Matcher {
 public:
  /// `registry` and `device` must outlive the matcher. Optional kernels are those that have `Kernel::available`.
  Matcher(const KernelRegistry& registry, const DeviceProperties& device, bool optional_kernels = true);

  /// For a primitive or a `kCall`. A kernel that reads views is asked first with those operands that `can_absorb`
  /// allows taken in, and then with dense ones.
  [[nodiscard]] Matches match(const Graph& graph, NodeId id, absl::FunctionRef<bool(NodeId)> can_absorb) const;
  /// The same with dense operands alone.
  [[nodiscard]] Matches match(const Graph& graph, NodeId id) const {
    return match(graph, id, [](NodeId) { return false; });
  }
  [[nodiscard]] bool empty() const { return kernels_.empty(); }

 private:
  const KernelRegistry* registry_;
  CostModel costs_;
  KernelList kernels_;
};

}  // namespace sinter
