// The backend "blas": one device in the host's memory, which multiplies f32 matrices with OpenBLAS.
#pragma once

#include <sinter/device.h>

namespace blas {

inline constexpr const char* kBackendName = "blas";

/// Registers the backend and its kernels, and returns its device. Call it before the first tensor op.
sinter::Device register_backend();

/// The part of that which gives the backend a kernel for each op that it declares.
void register_kernels();

}  // namespace blas
