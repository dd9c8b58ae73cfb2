// The backend for NVIDIA GPUs of compute capability 8.0 and later, through the driver API.
#pragma once

#include <memory>
#include <vector>

#include "runtime/backend.h"
#include "runtime/cuda/driver.h"

namespace sinter::cuda {

/// Throws if the driver is missing or does not start.
std::vector<FoundDevice> list_devices();
/// `index` is the driver's own ordinal. `adopted` is a context on that device to use in place of the primary one.
std::unique_ptr<Backend> open_backend(int index, ContextHandle adopted = nullptr);

/// The ordinal of the device that a caller's context is on.
int ordinal_of(ContextHandle context);
/// The context that a CUDA backend uses.
ContextHandle context_of(const Backend& backend);

}  // namespace sinter::cuda
