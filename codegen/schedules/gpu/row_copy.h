// A long row's place in shared memory, where each CUDA thread keeps its own vectors between passes.
#pragma once

#include <vector>

#include "codegen/point.h"
#include "codegen/targets/cuda_builder.h"

namespace sinter::codegen {

/// No thread reads what another has copied, so there is no barrier. A `turn` is a u32 that numbers a thread's vectors.
class RowCopy {
 public:
  /// It takes `shared_bytes()` of shared memory, from `first_byte` on.
  RowCopy(CudaBuilder& gpu, const Frame& frame, int first_byte);

  [[nodiscard]] int shared_bytes() const { return bytes_before(loads_.size()); }
  [[nodiscard]] const std::vector<ExprId>& loads() const { return loads_; }

  /// Starts copying what is loaded at `point`.
  void start(Point& point, const Val& turn) const;
  /// Waits for all the copies.
  void finish() const;
  /// Gives `point` its loads.
  void supply(Point& point, const Val& turn) const;

 private:
  [[nodiscard]] int bytes_before(std::size_t load) const;
  [[nodiscard]] Val slot(std::size_t load, const Val& turn) const;

  CudaBuilder& gpu_;
  const KernelDescription& kernel_;
  std::vector<ExprId> loads_;
  int first_byte_;
};

/// Gives `point` a load's value, from what `GpuBuilder::load_words` gave for it.
void define_load(const KernelDescription& kernel, Point& point, ExprId load, const Val& words);

}  // namespace sinter::codegen
