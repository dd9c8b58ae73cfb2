// Running Sinter inside a CUDA program's own context and streams. <sinter/sinter.h> does not include this header, which
// needs none of CUDA's: the types below are those of `CUcontext`, and of `CUstream` and `cudaStream_t`.
#pragma once

#include <cstdint>

#include "sinter/borrow.h"
#include "sinter/device.h"
#include "sinter/error.h"
#include "sinter/export.h"

struct CUctx_st;     // NOLINT(readability-identifier-naming)
struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace sinter {

class Stream;

/// Makes Sinter use `context` on that context's device, which it returns. Without this it uses the primary context, as
/// CUDA's runtime API does. The context stays the caller's, and must last for as long as Sinter uses the device.
/// Throws `kServiceRunning` if Sinter has already opened the device in another context.
SINTER_API Device adopt_cuda_context(CUctx_st* context);

/// While it lives, this thread's work on a CUDA device goes on the caller's stream: after what is already there, and
/// before what the caller puts there next. Scopes nest. The stream may be destroyed as soon as its scope has ended.
class SINTER_API CudaStreamScope {
 public:
  /// `stream` may be a default stream. Throws `kDeviceMismatch` if it is not of Sinter's context on the device, and
  /// `kUnsupported` if it is being captured into a graph.
  CudaStreamScope(Device device, CUstream_st* stream, Location location = Location::current());
  ~CudaStreamScope();
  CudaStreamScope(const CudaStreamScope&) = delete;
  CudaStreamScope& operator=(const CudaStreamScope&) = delete;

 private:
  Stream* redirected_;
  CUstream_st* previous_;
};

/// A `CUdeviceptr` as `borrow` and `eval_into` take it.
inline void* cuda_pointer(std::uint64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace sinter
