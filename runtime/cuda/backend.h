// The backend for NVIDIA GPUs of compute capability 8.0 and later, through the driver API.
#pragma once

#include <memory>
#include <vector>

#include "runtime/backend.h"

namespace sinter::cuda {

/// Throws if the driver is missing or does not start.
std::vector<DeviceListing> list_devices();
/// `index` is the driver's own ordinal.
std::unique_ptr<Backend> open_backend(int index);

}  // namespace sinter::cuda
