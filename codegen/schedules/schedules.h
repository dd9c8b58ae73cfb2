// The schedules. Each walks the grid in its own way, and leaves what happens at a point to `Point`.
#pragma once

#include "codegen/point.h"
#include "codegen/targets/cpu_builder.h"
#include "codegen/targets/cuda_builder.h"
#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

void emit_gpu_loop(GpuBuilder& gpu, const Frame& frame);
/// The row and the column schedule.
void emit_gpu_reduction(GpuBuilder& gpu, const Frame& frame);
void emit_gpu_scan(GpuBuilder& gpu, const Frame& frame);
void emit_gpu_matmul(GpuBuilder& gpu, const Frame& frame);
void emit_cooperative_matmul(GpuBuilder& gpu, const Frame& frame);
void emit_gpu_attention(GpuBuilder& gpu, const Frame& frame);
void emit_gpu_chain(GpuBuilder& gpu, const Frame& frame);
void emit_tensor_core_matmul(CudaBuilder& gpu, const Frame& frame);
void emit_warpgroup_matmul(CudaBuilder& gpu, const Frame& frame);
/// These call `follow_previous_kernel` themselves, once they are set up.
void emit_pipelined_matmul(CudaBuilder& gpu, const Frame& frame);
void emit_pipelined_attention(CudaBuilder& gpu, const Frame& frame);
void emit_pipelined_chain(CudaBuilder& gpu, const Frame& frame);

void emit_cpu_loop(CpuBuilder& cpu, const Frame& frame);
void emit_cpu_reduction(CpuBuilder& cpu, const Frame& frame);
void emit_cpu_scan(const Frame& frame);
void emit_cpu_matmul(CpuBuilder& cpu, const Frame& frame);
void emit_cpu_thin_matmul(CpuBuilder& cpu, const Frame& frame);
void emit_cpu_attention(CpuBuilder& cpu, const Frame& frame);
void emit_cpu_chain(CpuBuilder& cpu, const Frame& frame);

}  // namespace sinter::codegen
