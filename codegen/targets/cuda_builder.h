// CUDA: a GPU with tensor cores and asynchronous copies (sm_80 and later).
#pragma once

#include <memory>
#include <string>

#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

inline constexpr int kWarpSize = 32;
/// The depth of one matrix instruction.
inline constexpr int kStep = 16;

/// Registers that keep their value across loops and branches without being part of a state.
struct Variable {
  const void* opaque = nullptr;
  Type type = Type::kF32;
  int lanes = 0;
};

class CudaBuilder : public GpuBuilder {
 public:
  using GpuBuilder::GpuBuilder;

  static constexpr int kWidestCopy = 16;
  /// The 128-byte swizzle goes by addresses, and repeats after eight lines.
  static constexpr int kSharedAlignment = 1024;

  /// Starts copying 4, 8 or 16 bytes to shared memory, or writing zeros where `wanted` is false (cp.async).
  virtual void copy_async(const Val& shared_offset, const Val& address, int bytes, const Val& wanted) = 0;
  /// Closes a group of copies.
  virtual void commit_copies() = 0;
  /// Waits until at most `pending` of this thread's groups are unfinished.
  virtual void wait_for_copies(int pending) = 0;

  /// Four 8x8 matrices of 16-bit elements, as four u32 lanes (ldmatrix). Thread `t` of the warp gives the offset of
  /// row `t % 8` of matrix `t / 8`.
  virtual Val load_matrices(const Val& shared_offset, bool transposed) = 0;
  /// `a * b + c` for 16x16, 16x8 and 16x8 fragments of 4 u32, 2 u32 and 4 f32 lanes (mma.sync.m16n8k16).
  virtual Val multiply_fragments(DType dtype, const Val& a, const Val& b, const Val& c) = 0;

  virtual Variable declare_variable(Type type, int lanes) = 0;
  virtual Val value_of(const Variable& variable) = 0;
  virtual void assign(const Variable& variable, const Val& value) = 0;

  /// Has the assembler leave registers for this many workgroups on a multiprocessor.
  virtual void limit_registers(int workgroups) = 0;

  // The rest need Hopper.

  /// Lets the kernel be launched while the one before it runs, waits here for that one to end, and then lets the next
  /// be launched. It must come before any access to global memory.
  virtual void follow_previous_kernel() = 0;

  /// Groups the workgroups into clusters of `size` with consecutive numbers, and notes that this one has started.
  virtual void join_cluster(int size) = 0;
  /// Waits until all of the cluster has started. It comes once, before the two calls below.
  virtual void await_cluster() = 0;
  /// `store_shared` of one lane, in the memory of the workgroup that is number `rank` of the cluster.
  virtual void store_in_cluster(const Val& rank, const Val& offset, const Val& value) = 0;
  /// Waits for the whole cluster, and orders its accesses to shared memory.
  virtual void cluster_barrier() = 0;

  // For instructions that are spelled out, as those of `hopper.h` are.

  virtual void need(const std::string& architecture) = 0;
  /// The u32 address of shared memory.
  virtual Val shared_start() = 0;
  /// The u64 address of one of the kernel's tensor maps.
  virtual Val tensor_map(int number) = 0;
  /// PTX that keeps its place among accesses to memory. `$n` names the lanes of its result, and then of its operands.
  virtual Val ptx(const std::string& text, const Vals& operands, Type result, int lanes) = 0;
  void ptx(const std::string& text, const Vals& operands = {}) { ptx(text, operands, Type::kU32, 0); }
  /// The same with a result whose registers start as `before`.
  virtual Val ptx_in_place(const std::string& text, const Val& before, const Vals& operands) = 0;
};

std::unique_ptr<CudaBuilder> make_cuda_builder(const Target& target, const Signature& signature);

}  // namespace sinter::codegen
