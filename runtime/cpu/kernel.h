// A CPU kernel's code, mapped so that it can be called.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/backend.h"

namespace sinter::cpu {

/// Owns pages that are never writable and executable at once.
class MappedKernel final : public LoadedKernel {
 public:
  explicit MappedKernel(const KernelBinary& binary);
  MappedKernel(const MappedKernel&) = delete;
  MappedKernel& operator=(const MappedKernel&) = delete;
  ~MappedKernel() override;

  /// Runs the workgroups from `first` to before `last` on this thread, with this thread's scratch.
  void run(const void* arguments, std::uint32_t first, std::uint32_t last) const;

 private:
  void* pages_ = nullptr;
  std::size_t code_bytes_;
  std::size_t scratch_bytes_;
  CpuEntry entry_ = nullptr;
};

}  // namespace sinter::cpu
