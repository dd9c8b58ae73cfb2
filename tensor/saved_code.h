// Making the plans and kernels of a saved program, and loading them without the planner, the caches or the compiler.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device_context.h"
#include "sinter/graph.h"

namespace sinter {

/// A graph that needs a plan. No node is held, and no output is an input or comes twice.
struct PlanRequest {
  /// A position among the program's devices.
  std::size_t device = 0;
  Graph graph;
  bool fuse = true;
};

/// What goes into the file.
struct CompiledCode {
  /// An encoded `CodeBlock`.
  Bytes bytes;
  /// The names of those that the plans use, besides Sinter's own.
  std::vector<std::string> providers;
};

/// Plans without the kernels that a machine may lack, and compiles. It loads nothing on a device.
CompiledCode compile_code(std::span<DeviceContext* const> devices, std::span<const PlanRequest> requests);

/// What can be used of it.
struct LoadedCode {
  /// Empty, or one for each request, which is null if its graph was routed.
  std::vector<std::shared_ptr<const LoadedPlan>> plans;
  /// Why there is not a plan for every request, as a clause.
  std::string obstacle;
};

/// Takes bytes that this build made of the same requests. It checks them all before it loads any kernel, and throws
/// `kBadFile` or `kMissingProvider`.
LoadedCode load_code(ByteView bytes, std::span<DeviceContext* const> devices, std::span<const PlanRequest> requests);

/// Throws `kMissingProvider`, and says to register it first, if there is none of this name.
void require_provider(std::string_view name);

}  // namespace sinter
