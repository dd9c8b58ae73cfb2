// The threads over which all the CPU's queues spread their workgroups.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/cpu/kernel.h"

namespace sinter::cpu {

/// A share of oneTBB's workers, so a program that uses oneTBB too does not get two threads on each core.
class ThreadPool {
 public:
  /// Uses as many threads as the affinity mask has cores, or `limit` if that is fewer and not 0.
  explicit ThreadPool(int limit);
  ~ThreadPool();

  /// The caller of `run` counts as one.
  [[nodiscard]] int threads() const { return threads_; }

  /// Returns when every workgroup is done. Several threads may call it at once. The workers take the floating-point
  /// environment of the first caller.
  void run(const MappedKernel& kernel, const void* arguments, std::uint32_t groups);

 private:
  struct Arena;

  int threads_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace sinter::cpu
