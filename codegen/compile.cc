// The entry point of libsinter_codegen: a description in, a binary out.
#include <cstddef>
#include <exception>
#include <string>

#include "codegen/schedules/schedules.h"
#include "codegen/targets/vulkan_builder.h"
#include "ir/binary.h"
#include "ir/kernel.h"

namespace sinter::codegen {
namespace {

KernelBinary compile_for_cpu(const Target& target, const KernelDescription& kernel, const std::string& name) {
  const auto cpu = make_cpu_builder(target, name);
  const Frame frame(*cpu, kernel);
  if (kernel.schedule == Schedule::kLoop) {
    emit_cpu_loop(*cpu, frame);
  } else if (kernel.schedule == Schedule::kMatmul) {
    (kernel.tile.rows <= kMostThinRows ? emit_cpu_thin_matmul : emit_cpu_matmul)(*cpu, frame);
  } else if (kernel.schedule == Schedule::kAttention) {
    emit_cpu_attention(*cpu, frame);
  } else if (kernel.schedule == Schedule::kChain) {
    emit_cpu_chain(*cpu, frame);
  } else if (kernel.schedule == Schedule::kScan) {
    emit_cpu_scan(frame);
  } else {
    emit_cpu_reduction(*cpu, frame);
  }
  return cpu->finish();
}

void emit_gpu_schedule(GpuBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  if (kernel.schedule == Schedule::kLoop) {
    emit_gpu_loop(gpu, frame);
  } else if (kernel.schedule == Schedule::kMatmul) {
    emit_gpu_matmul(gpu, frame);
  } else if (kernel.schedule == Schedule::kCooperative) {
    emit_cooperative_matmul(gpu, frame);
  } else if (kernel.schedule == Schedule::kTensorCore) {
    emit_tensor_core_matmul(dynamic_cast<CudaBuilder&>(gpu), frame);
  } else if (kernel.schedule == Schedule::kWarpgroup) {
    emit_warpgroup_matmul(dynamic_cast<CudaBuilder&>(gpu), frame);
  } else if (kernel.schedule == Schedule::kPipelined) {
    emit_pipelined_matmul(dynamic_cast<CudaBuilder&>(gpu), frame);
  } else if (kernel.schedule == Schedule::kPipelinedAttention) {
    emit_pipelined_attention(dynamic_cast<CudaBuilder&>(gpu), frame);
  } else if (kernel.schedule == Schedule::kPipelinedChain) {
    emit_pipelined_chain(dynamic_cast<CudaBuilder&>(gpu), frame);
  } else if (kernel.schedule == Schedule::kAttention || kernel.schedule == Schedule::kMatrixAttention) {
    emit_gpu_attention(gpu, frame);
  } else if (kernel.schedule == Schedule::kChain || kernel.schedule == Schedule::kMatrixChain) {
    emit_gpu_chain(gpu, frame);
  } else if (kernel.schedule == Schedule::kScan) {
    emit_gpu_scan(gpu, frame);
  } else {
    emit_gpu_reduction(gpu, frame);
  }
}

KernelBinary compile_for_gpu(GpuBuilder& gpu, const KernelDescription& kernel) {
  if (kernel.pack_bytes == 0) {
    const Frame frame(gpu, kernel);
    gpu.skip_groups_from(frame.size(kernel.groups));
    emit_gpu_schedule(gpu, frame);
    return gpu.finish();
  }
  const Val span = gpu.argument(offsetof(PackHeader, span), Type::kU32);
  gpu.skip_groups_from(gpu.argument(offsetof(PackHeader, groups), Type::kU32));
  const Val member = gpu.workgroup() / span;
  gpu.enter_member((member * kernel.argument_bytes()) + sizeof(PackHeader), gpu.workgroup() - (member * span));
  const Frame frame(gpu, kernel);
  gpu.when(frame.index(gpu.workgroup()) < frame.size(kernel.groups), [&] { emit_gpu_schedule(gpu, frame); });
  return gpu.finish();
}

KernelBinary compile(const CompileRequest& request) {
  if (request.build != build_id()) {
    throw Error(ErrorCode::kCompilerUnavailable, "libsinter and libsinter_codegen are from different builds");
  }
  const auto kernel = decode<KernelDescription>(request.description);
  const Signature signature{kernel_name(kernel), kernel.pack_bytes != 0 ? kernel.pack_bytes : kernel.argument_bytes(),
                            kernel.threads.threads(), kernel.pipeline.maps};
  switch (request.target.kind) {
    case DeviceKind::kCuda: {
      const auto cuda = make_cuda_builder(request.target, signature);
      if (has_clusters(request.target) && kernel.pipeline.consumers == 0) cuda->follow_previous_kernel();
      return compile_for_gpu(*cuda, kernel);
    }
    case DeviceKind::kVulkan:
      return compile_for_gpu(*make_vulkan_builder(request.target, signature), kernel);
    default:
      return compile_for_cpu(request.target, kernel, signature.name);
  }
}

}  // namespace
}  // namespace sinter::codegen

extern "C" SINTER_API bool sinter_codegen_compile_v1(const void* request, std::size_t size, sinter::CompileReply reply,
                                                     void* context) {
  try {
    const auto decoded = sinter::decode<sinter::CompileRequest>({static_cast<const std::byte*>(request), size});
    const sinter::Bytes binary = sinter::encode(sinter::codegen::compile(decoded));
    reply(context, binary.data(), binary.size());
    return true;
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    reply(context, message.data(), message.size());
    return false;
  }
}
