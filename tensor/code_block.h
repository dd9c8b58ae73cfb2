// The plans and kernels of a saved program, as they are encoded. Only the build that wrote them reads them, so these
// structs may change freely. They are not in io/, which the build's id does not cover.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/plan.h"
#include "runtime/saved_kernel.h"

namespace sinter {

/// The bytes of the values that a step reads and writes.
struct StepSizes {
  std::vector<std::int64_t> inputs;
  std::vector<std::int64_t> outputs;
};

/// A plan, and for each of its steps the sizes against which its places are checked.
struct SavedPlan {
  /// What `save_plan` gave. It is empty for a graph that is routed across devices.
  Bytes plan;
  std::vector<StepSizes> steps;
};

/// The code for one device, and those of the device's properties that it relies on. The others only tuned it.
struct SavedDevice {
  DeviceProperties properties;
  /// The generated ones. Users' own come from the registry of the process that runs them.
  std::vector<SavedKernel> kernels;
};

/// Its devices match the manifest's, and its plans the requests.
struct CodeBlock {
  std::vector<SavedDevice> devices;
  std::vector<SavedPlan> plans;
};

auto fields(Record<StepSizes> auto& s) { return std::tie(s.inputs, s.outputs); }
auto fields(Record<SavedPlan> auto& p) { return std::tie(p.plan, p.steps); }
auto fields(Record<SavedDevice> auto& d) {
  auto& p = d.properties;
  return std::tie(p.name, p.backend, p.target, p.is_software, p.max_workgroup_size, p.max_shared_bytes,
                  p.max_argument_bytes, d.kernels);
}
auto fields(Record<CodeBlock> auto& c) { return std::tie(c.devices, c.plans); }

/// Why code for `saved` cannot run on `present`; empty if it can.
std::string device_obstacle(const DeviceProperties& saved, const DeviceProperties& present);

/// Throws `kBadFile` unless the kernel's numbers are within its code and the device's limits.
void check_saved_kernel(const SavedKernel& kernel, const DeviceProperties& device);

/// Throws `kBadFile` unless the plan passes `check_plan`, delivers only the graph's outputs, and has room for values of
/// these sizes and no more; and Sinter's own operations ask only for what their steps have.
void check_saved_plan(const Plan& plan, const std::vector<StepSizes>& sizes, const Graph& graph,
                      const DeviceProperties& device);

}  // namespace sinter
