// From traces to the manifest that describes them.
#pragma once

#include <vector>

#include "io/program/manifest.h"
#include "runtime/device_context.h"
#include "sinter/program.h"

namespace sinter {

/// A manifest that lacks only its build and its providers, and the things that it numbers.
struct DescribedProgram {
  manifest::ManifestT manifest;
  std::vector<DeviceContext*> devices;
  /// The weights that have no name, in order.
  std::vector<Tensor> stored;
};

/// It plans and compiles nothing. Throws `kInvalidArgument` as `save_program` does.
DescribedProgram describe_program(const std::vector<Traced>& traces, const SaveProgramOptions& options);

}  // namespace sinter
