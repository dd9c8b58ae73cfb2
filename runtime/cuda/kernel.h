// From PTX to a function that can be launched.
#pragma once

#include <cstdint>

#include "runtime/backend.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/parameters.h"

namespace sinter::cuda {

/// Turns a kernel's PTX into a cubin for the context's device. An error carries the assembler's log.
Bytes assemble(const Context& context, const KernelBinary& binary);

/// A loaded cubin and its one entry.
class ModuleKernel final : public LoadedKernel {
 public:
  ModuleKernel(const Context& context, const KernelBinary& binary);
  ModuleKernel(const ModuleKernel&) = delete;
  ModuleKernel& operator=(const ModuleKernel&) = delete;
  ~ModuleKernel() override;

  /// Enqueues the kernel on a stream of the same context.
  void launch(StreamHandle stream, std::uint32_t groups, ByteView arguments) const;
  [[nodiscard]] Parameters parameters(ByteView arguments) const { return {arguments, tensor_maps_}; }
  /// The same launch as a node of a graph.
  [[nodiscard]] KernelNode node(std::uint32_t groups, Parameters& parameters) const {
    return {function_, {groups, 1, 1}, {workgroup_size_, 1, 1}, shared_bytes_, parameters.pointers()};
  }
  /// As in `KernelBinary`.
  [[nodiscard]] bool starts_early() const { return starts_early_; }

 private:
  const Context& context_;
  ModuleHandle module_ = nullptr;
  FunctionHandle function_ = nullptr;
  std::uint32_t workgroup_size_;
  std::uint32_t shared_bytes_;
  std::uint32_t tensor_maps_;
  bool starts_early_;
};

}  // namespace sinter::cuda
