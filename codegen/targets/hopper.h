// The instructions that only Hopper has: the copy engine, barriers in memory, and the products of a warpgroup.
//
// A place in shared memory is a u32 byte offset, as in `GpuBuilder`.
#pragma once

#include "codegen/targets/cuda_builder.h"

namespace sinter::codegen {

/// An operand of wgmma: 16-bit elements in shared memory, in panels of 128-byte lines with the 128-byte swizzle.
struct SwizzledMatrix {
  /// Its first element is at `offset + further`, in a line that is a multiple of 1,024 bytes into shared memory.
  Val offset;
  int further = 0;
  int panel_bytes = 0;
  bool lines_run_along_depth = true;
};

/// A copy of one box of a `TensorMap`, which reports its bytes to a barrier.
struct BulkCopy {
  int map = 0;
  /// u32, one for each of the map's axes.
  Vals coordinates;
  /// Of windows: how far along the width and the height the tap is.
  Vals tap;
  Val destination;
  Val barrier;
  /// It goes to the same place, and barrier, in so many workgroups of the cluster.
  int receivers = 1;
};

class Hopper {
 public:
  explicit Hopper(CudaBuilder& gpu);

  [[nodiscard]] CudaBuilder& gpu() const { return gpu_; }

  /// A u32 that is the same in all the threads of the warp, in a form in which the assembler knows that.
  [[nodiscard]] Val uniform(const Val& a) const;
  /// True in one thread of the warp.
  [[nodiscard]] Val is_elected() const;

  void warp_barrier() const;
  /// A workgroup's barrier `number`, a u32 from 1 to 15, which lets go once `threads` have made either call.
  void wait_at(const Val& number, int threads) const;
  void arrive_at(const Val& number, int threads) const;
  /// A barrier of the whole workgroup, which tells whether the condition holds in any thread.
  [[nodiscard]] Val in_any_thread(const Val& condition) const;

  /// A barrier in memory ends a phase once it has had `arrivals`, and all the bytes that they have announced.
  void make_barrier(const Val& barrier, int arrivals) const;
  /// Makes new barriers visible to the cluster and the copy engine, once their maker has passed a barrier with them.
  void publish_barriers() const;
  void arrive_expecting(const Val& barrier, int bytes) const;
  /// Arrives where `condition` holds, in the workgroup `rank` of the cluster if that is defined.
  void arrive(const Val& barrier, const Val& condition, const Val& rank) const;
  /// Waits for the end of the phase of this parity. A new barrier has just ended one of parity 1.
  void await_phase(const Val& barrier, const Val& parity) const;

  void prefetch_map(int map) const;
  void copy(const BulkCopy& copy) const;

  /// Makes this thread's writes to shared memory visible to products that start after the next barrier.
  void publish_shared() const;
  /// Opens a group of products. Four consecutive warps make these calls together.
  void begin_products() const;
  /// Starts `a * b + c` for 64x16 and 16xN matrices (wgmma). The result has N / 2 f32 lanes, and so has `c` unless it
  /// is undefined, which means zeros. Until the group has been waited for, only another product may use the result.
  [[nodiscard]] Val multiply(DType dtype, int columns, const SwizzledMatrix& a, const SwizzledMatrix& b,
                             const Val& c) const;
  /// The same with `a` in 4 u32 lanes, laid out like mma.sync's.
  [[nodiscard]] Val multiply(DType dtype, const Val& a, const SwizzledMatrix& b, const Val& c) const;
  void commit_products() const;
  /// Waits until at most `pending` groups are unfinished.
  void wait_for_products(int pending) const;
  /// The same value, but computed before this point and used only after it, whatever the compiler would prefer.
  [[nodiscard]] Val pin(const Val& a) const;

 private:
  [[nodiscard]] Val address(const Val& offset) const { return gpu_.shared_start() + offset; }
  [[nodiscard]] Val address_field(const SwizzledMatrix& matrix) const;
  [[nodiscard]] Val product(DType dtype, int columns, const Val& a, const SwizzledMatrix* described_a,
                            const SwizzledMatrix& b, const Val& c) const;

  CudaBuilder& gpu_;
};

}  // namespace sinter::codegen
