// Timing the steps of a plan for `explain`.
#pragma once

#include <memory>

#include "runtime/device_context.h"
#include "sinter/explanation.h"

namespace sinter {

/// Runs `plan`, which overwrites no input, several times, and gives each segment of its explanation a measured time and
/// a floor. The caller holds no lock.
void measure_segments(Explanation& explanation, DeviceContext& device, const std::shared_ptr<const LoadedPlan>& plan,
                      const RunArguments& arguments);

}  // namespace sinter
