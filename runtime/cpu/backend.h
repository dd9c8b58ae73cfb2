// The backend that runs kernels on the host's own cores.
#pragma once

#include <memory>

#include "runtime/backend.h"

namespace sinter {

/// Limits the threads that a CPU backend opened after this call spreads a kernel over. There are never more of them
/// than the process's affinity mask has cores, and 0 asks for that many.
void set_cpu_threads(int threads);

namespace cpu {

std::vector<FoundDevice> list_devices();
std::unique_ptr<Backend> open_backend(int index);

}  // namespace cpu
}  // namespace sinter
