// Running elsewhere the ops that a tensor's device lacks.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "sinter/device.h"
#include "sinter/export.h"
#include "sinter/tensor.h"

namespace sinter {

/// A setting of the process.
struct Routing {
  /// If false, an evaluation that needs another device throws `kUnsupported`, naming the op, and runs nothing.
  bool allowed = true;
  /// The devices that may take such ops, besides the CPU.
  std::vector<Device> attached = {};
};

/// The setting in force.
SINTER_API Routing routing();
/// Replaces it. Throws `kDeviceUnavailable`, and changes nothing, if an attached device cannot be opened.
SINTER_API void set_routing(const Routing& routing);

/// Whether `device` has every op that the tensors still wait for. They need not be on that device. It computes nothing.
SINTER_API bool runs_wholly_on(std::span<const Tensor> tensors, Device device);
/// As above, for `runs_wholly_on({a, b}, device)`.
inline bool runs_wholly_on(std::initializer_list<Tensor> tensors, Device device) {
  return runs_wholly_on(std::span(tensors.begin(), tensors.size()), device);
}
/// As above, for one tensor.
inline bool runs_wholly_on(const Tensor& tensor, Device device) {
  return runs_wholly_on(std::span(&tensor, 1), device);
}

}  // namespace sinter
