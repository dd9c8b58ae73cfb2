// A plan that is ready to run on its device.
#pragma once

#include <memory>
#include <vector>

#include "runtime/backend.h"
#include "runtime/plan.h"

namespace sinter {

/// It is immutable. Each run holds it until its work is done, which keeps the operations and their kernels alive.
struct LoadedPlan {
  Plan plan;
  /// For each step, the kernels of its operation.
  std::vector<std::vector<std::shared_ptr<const LoadedKernel>>> kernels;
  /// The edges of the graph as it was before any pass, along which a failure spreads.
  std::vector<SmallVector<NodeId, 3>> operands;
};

}  // namespace sinter
