// Checks on what another CUDA program hands over: its context, its streams and its memory.
#pragma once

#include <cstdint>

#include "runtime/backend.h"
#include "runtime/cuda/context.h"

namespace sinter::cuda {

/// The device that a caller's context is on. Throws `kInvalidArgument` if the driver does not take the context.
DeviceHandle device_of(ContextHandle context);

/// Throws unless work in `context` can be put on `stream`, where it will run.
void check_stream(const Context& context, StreamHandle stream);

/// Throws unless kernels in `context` can reach these bytes.
void check_memory(const Context& context, Address start, std::int64_t bytes);

}  // namespace sinter::cuda
