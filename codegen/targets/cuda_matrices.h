// CUDA's matrix unit: mma.sync, fed by ldmatrix.
#pragma once

#include <memory>

#include "codegen/targets/cuda_builder.h"

namespace sinter::codegen {

/// `gpu` outlives it.
std::unique_ptr<MatrixUnit> make_cuda_matrices(CudaBuilder& gpu, DType dtype);

}  // namespace sinter::codegen
