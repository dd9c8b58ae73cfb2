// From the functions of a manifest to what is planned and replayed.
#pragma once

#include <span>
#include <vector>

#include "io/program/manifest.h"
#include "tensor/saved_code.h"
#include "tensor/tracing.h"

namespace sinter {

/// The plans that a program has, in the order of its functions and their graphs. Each graph has one in which no input
/// is dead, and then, if calls may move any in, one in which all of those are.
std::vector<PlanRequest> plan_requests(const manifest::ManifestT& manifest);

/// `devices` and `weights`, which are complete, match those of the manifest. Failed index checks name `location`.
TracedFunction function_of(const manifest::FunctionT& function, std::span<DeviceContext* const> devices,
                           std::span<const Tensor> weights, Location location);

}  // namespace sinter
