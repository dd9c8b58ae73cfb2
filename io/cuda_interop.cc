#include "sinter/cuda_interop.h"

#include "absl/strings/str_cat.h"
#include "runtime/cuda/backend.h"
#include "runtime/cuda/queue.h"
#include "runtime/device_context.h"
#include "tensor/ops/call.h"

namespace sinter {

Device adopt_cuda_context(CUctx_st* context) try {
  if (context == nullptr) throw Error(ErrorCode::kInvalidArgument, "the context is null");
  const Device device = Device::cuda(cuda::ordinal_of(context));
  const DeviceContext& opened = DeviceContext::open(device, [&] { return cuda::open_backend(device.index, context); });
  if (cuda::context_of(opened.backend()) != context) {
    throw Error(
        ErrorCode::kServiceRunning,
        absl::StrCat("it is too late: ", to_string(device),
                     " is already open in another context. Adopt one before the first tensor on the device, and "
                     "before asking for its properties"));
  }
  return device;
} catch (const Error& error) {
  throw Error(error.code(), absl::StrCat("adopt_cuda_context: ", error.what()));
}

CudaStreamScope::CudaStreamScope(Device device, CUstream_st* stream, Location location) {
  const Call call("CudaStreamScope", location);
  if (device.kind != DeviceKind::kCuda)
    call.fail(ErrorCode::kInvalidArgument, to_string(device) + " is not a CUDA device");
  try {
    redirected_ = &DeviceContext::open(device).default_stream();
    previous_ = redirected_->with_queue([&](Queue& queue) { return cuda::redirect(queue, stream); });
  } catch (const Error& error) {
    call.fail(error.code(), error.what());
  }
}

CudaStreamScope::~CudaStreamScope() {
  redirected_->with_queue([&](Queue& queue) { cuda::restore(queue, previous_); });
}

}  // namespace sinter
