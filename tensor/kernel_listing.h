// The code of a plan's kernels, for `explain`.
#pragma once

#include "runtime/device_context.h"
#include "sinter/explanation.h"

namespace sinter {

/// Gives each segment of the plan's explanation its kernels. It loads none, and leaves the caches alone.
void list_kernels(Explanation& explanation, DeviceContext& device, const Plan& plan);

}  // namespace sinter
