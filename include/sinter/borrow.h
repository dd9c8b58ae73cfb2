// Sharing memory with the rest of a program, without copies: tensors over its memory, results in its memory, and
// access to a tensor's. The memory is the host's or a CUDA device's; with a Vulkan device each call throws
// `kUnsupported`.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "sinter/eval.h"
#include "sinter/export.h"
#include "sinter/tensor.h"

namespace sinter {

/// Where an array's elements are.
struct StridedMemory {
  /// The element whose coordinates are all 0.
  const void* data = nullptr;
  DType dtype = f32;
  Shape shape = {};
  /// In elements, and of any sign. Empty for dense row-major order.
  Strides strides = {};
  Device device = Device::cpu();
};

/// Tells the owner of borrowed memory that Sinter is done with it. It may run on any thread that uses tensors, and may
/// use them itself. What it throws is dropped.
using Release = std::function<void()>;

/// A tensor over the caller's memory, which Sinter only reads. The memory must stay valid and unchanged until `release`
/// is called: exactly once, when no tensor needs it and the last work that reads it is done. If `borrow` throws, it is
/// never called. `data` must be aligned to the element size, and a boolean's byte must be 0 or 1. On CUDA it is read
/// after what is now on the stream of this thread's `CudaStreamScope`, or without one, on the legacy default stream.
SINTER_API Tensor borrow(const StridedMemory& memory, Release release = {}, Location location = Location::current());
/// The same for dense row-major data. Throws `kShapeMismatch` unless `bytes` is exactly the size of the elements.
SINTER_API Tensor borrow(const void* data, std::size_t bytes, const Shape& shape, DType dtype, Device device,
                         Release release = {}, Location location = Location::current());

/// Starts the work for `x`, as `eval` does, and has its elements written in row-major order to the caller's memory on
/// `x`'s device, which is Sinter's until the event is done. On CUDA the write is ordered as `borrow`'s reads are.
/// `x` may be computed from a tensor that borrows the same memory; that tensor, and whatever is still to be computed
/// from it, must not be used afterwards. Throws `kShapeMismatch` unless `bytes` is exactly the size of the elements.
SINTER_API Event eval_into(Tensor x, void* destination, std::size_t bytes, Location location = Location::current());

/// Access to a tensor's own memory, for reading only.
struct LentMemory {
  /// Its strides are filled in, and none is negative. `data` is null if there are no elements.
  StridedMemory memory = {};
  /// While a copy of it exists, the memory is not freed, reused or overwritten. On CUDA, dropping the last one waits
  /// for the context's work, which may still be reading.
  std::shared_ptr<const void> hold = {};
};

/// Computes `x` and waits for it, so the elements can be read at once from any stream. Throws what reading it would.
SINTER_API LentMemory lend(const Tensor& x, Location location = Location::current());

}  // namespace sinter
