// Scheduling for Hopper's pipelined kernels.
#pragma once

#include <optional>

#include "fusers/kernels/draft.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "ir/pipeline.h"
#include "sinter/device.h"

namespace sinter {

inline bool has_pipelines(const DeviceProperties& device) {
  return device.target.kind == DeviceKind::kCuda && device.target.architecture == "sm_90";
}

/// Gives a kernel its consumers, and a warp for the producer.
inline void set_consumers(KernelDescription& kernel, int consumers) {
  kernel.pipeline.consumers = consumers;
  kernel.threads.along_elements = (consumers * kWarpgroupThreads) + (kWarpgroupThreads / kWarpgroupWarps);
}

/// The instructions that a kernel's epilogue takes for each result, roughly.
int epilogue_cost(const KernelDescription& kernel);
/// An epilogue of no more is written out for all of a thread's results, which frees their registers as it goes.
inline constexpr int kMostUnrolledCost = 40;

/// Each returns false, and leaves the draft alone, if the device or the operands do not suit the schedule.
bool schedule_pipelined_matmul(KernelDraft& draft, const DeviceProperties& device, Splitting splitting);
bool schedule_pipelined_attention(KernelDraft& draft, const DeviceProperties& device);

/// The launch that follows a pipelined attention or chain of several blocks of keys, and has work only if a sum was not
/// finite.
std::optional<KernelDraft> careful_launch_after(const KernelDraft& draft);

}  // namespace sinter
