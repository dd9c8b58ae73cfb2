// Vulkan: a GPU that may have cooperative matrices, which a subgroup holds and multiplies as a whole.
#pragma once

#include <memory>

#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

/// An f16 or bf16 matrix, as an opaque `mlir::Value`.
struct OperandMatrix {
  const void* opaque = nullptr;
};

/// A variable that holds an f32 matrix, so that it need not be part of a loop's state.
struct SumMatrix {
  const void* opaque = nullptr;
};

/// Where a matrix is in shared memory. The offset is a u32, and both it and `line_bytes` are whole chunks.
struct MatrixPlace {
  Val offset;
  int line_bytes = 0;
  bool columns_are_lines = false;
};

class VulkanBuilder : public GpuBuilder {
 public:
  using GpuBuilder::GpuBuilder;

  static constexpr int kChunkBytes = 16;

  /// The number of this thread's subgroup in the workgroup, a u32.
  virtual Val subgroup() = 0;

  /// Declares the kernel's matrices, whose shape is the target's for that dtype. It comes before `reserve_shared`.
  virtual void use_matrices(DType dtype, const MatrixShape& shape) = 0;

  // All the threads of a subgroup make these calls together, with the same arguments.

  virtual OperandMatrix load_left_matrix(const MatrixPlace& place) = 0;
  virtual OperandMatrix load_right_matrix(const MatrixPlace& place) = 0;
  virtual SumMatrix zero_matrix() = 0;
  virtual void add_product(SumMatrix sum, OperandMatrix left, OperandMatrix right) = 0;
  virtual void store_matrix(const MatrixPlace& place, SumMatrix sum) = 0;
};

std::unique_ptr<VulkanBuilder> make_vulkan_builder(const Target& target, const Signature& signature);

}  // namespace sinter::codegen
