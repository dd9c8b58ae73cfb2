// Recordings as CUDA graphs.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/cuda/context.h"

namespace sinter::cuda {

/// A recording that is enqueued on whichever stream `stream` names at the time. Both arguments must outlive it. Throws
/// `kDeviceUnavailable` if the driver is older than CUDA 12.0.
std::unique_ptr<Recording> make_graph(const Context& context, const StreamHandle& stream);

}  // namespace sinter::cuda
