// CUDA: a GPU with tensor cores and asynchronous copies (sm_80 and later).
#pragma once

#include <memory>

#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

class CudaBuilder : public GpuBuilder {
 public:
  using GpuBuilder::GpuBuilder;

  /// Starts copying 16 bytes to shared memory, or writing 16 zeros where `wanted` is false (cp.async).
  virtual void copy_async(const Val& shared_offset, const Val& address, const Val& wanted) = 0;
  /// Closes a group of copies.
  virtual void commit_copies() = 0;
  /// Waits until at most `pending` of this thread's groups are unfinished.
  virtual void wait_for_copies(int pending) = 0;

  /// Four 8x8 matrices of 16-bit elements, as four u32 lanes (ldmatrix). Thread `t` of the warp gives the offset of
  /// row `t % 8` of matrix `t / 8`.
  virtual Val load_matrices(const Val& shared_offset, bool transposed) = 0;
  /// `a * b + c` for 16x16, 16x8 and 16x8 fragments of 4 u32, 2 u32 and 4 f32 lanes (mma.sync.m16n8k16).
  virtual Val multiply_fragments(DType dtype, const Val& a, const Val& b, const Val& c) = 0;
};

std::unique_ptr<CudaBuilder> make_cuda_builder(const Target& target, const Signature& signature);

}  // namespace sinter::codegen
