// Short rows that vectors do not fit. Those of a workgroup are one stretch of memory, which vectors do fit, so it is
// copied to shared memory and back, and threads pick their elements there.
#pragma once

#include <span>
#include <vector>

#include "codegen/point.h"
#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

/// In shared memory each element has the type that it is computed in.
class RowTile {
 public:
  /// It takes `shared_bytes()` of shared memory, from `first_byte` on. `first_row` is a multiple of 4.
  RowTile(GpuBuilder& gpu, const Frame& frame, const Val& first_row, int first_byte);

  [[nodiscard]] int shared_bytes() const { return shared_bytes_; }

  /// Gives the thread's resident points their tiled loads.
  void load(std::span<Point> points) const;
  /// Does their tiled stores, once the reductions are known.
  void store(std::span<Point> points) const;

 private:
  /// A buffer, and where its stretch is in shared memory. Those of the stores take the place of those of the loads.
  struct Stretch {
    ExprId value = 0;
    std::uint64_t buffer = 0;
    DType dtype = f32;
    int first_byte = 0;

    [[nodiscard]] int slot_bytes() const;
    [[nodiscard]] int lanes() const;
    [[nodiscard]] Val slot(const Val& position) const { return (position * slot_bytes()) + first_byte; }
  };

  void add(std::vector<Stretch>& stretches, Stretch stretch);
  [[nodiscard]] Elements in_memory(const Stretch& stretch, const Val& position) const;
  /// The u32 positions in the stretch of the vectors that this thread copies, and of its point number `turn`.
  [[nodiscard]] Vals vectors_of(const Stretch& stretch) const;
  [[nodiscard]] Val position(std::size_t turn) const;

  GpuBuilder& gpu_;
  const Frame& frame_;
  const ThreadLayout& layout_;
  int first_byte_;
  int shared_bytes_ = 0;
  std::vector<Stretch> loads_;
  std::vector<Stretch> stores_;
  Val start_;
  Val count_;  // The elements of the workgroup's rows, a u32.
};

}  // namespace sinter::codegen
