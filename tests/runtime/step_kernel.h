// One small kernel, written out for each backend, so that backends can be tested without the code generator.
#pragma once

#include <cstdint>

#include "runtime/backend.h"

namespace sinter {

/// What the kernel does to one word. Steps with different addends do not commute, so they show the order of launches.
constexpr std::uint32_t step(std::uint32_t value, std::uint32_t addend) { return 3 * value + addend; }

/// Sizes of argument block that are within and beyond every Vulkan device's push constants.
inline constexpr int kSmallBlockBytes = 32;
inline constexpr int kLargeBlockBytes = 1024;

/// Workgroup `i` sets `out[i]` to `step(in[i], addend)`. The addend is the last word of the argument block. The kernel
/// passes the value through the last word of as much shared memory as a CUDA or CPU device allows.
class StepKernel {
 public:
  StepKernel(Backend& backend, int block_bytes);

  /// Enqueues one workgroup for each of `count` 32-bit words.
  void launch(Queue& queue, Address out, Address in, std::uint32_t count, std::uint32_t addend) const;
  /// Notes the same launch down.
  void add_to(LaunchList& launches, Address out, Address in, std::uint32_t count, std::uint32_t addend) const;

 private:
  int block_bytes_;
  std::uint32_t shared_bytes_;
  std::unique_ptr<LoadedKernel> kernel_;
};

}  // namespace sinter
