// Small matrices that a subgroup holds and multiplies as a whole, in a layout that the schedule need not know.
#pragma once

#include "codegen/val.h"
#include "sinter/device.h"

namespace sinter::codegen {

/// An f16 or bf16 matrix.
struct OperandMatrix {
  const void* opaque = nullptr;
};

/// A variable that holds an f32 matrix, so that it need not be part of a loop's state.
struct SumMatrix {
  const void* opaque = nullptr;
};

/// Where a matrix is in shared memory. The offset is a u32, and both it and `line_bytes` are multiples of 16.
struct MatrixPlace {
  Val offset;
  int line_bytes = 0;
  bool columns_are_lines = false;
};

/// All the threads of a subgroup make each call together, with the same arguments.
class MatrixUnit {
 public:
  MatrixUnit() = default;
  MatrixUnit(const MatrixUnit&) = delete;
  MatrixUnit& operator=(const MatrixUnit&) = delete;
  virtual ~MatrixUnit() = default;

  [[nodiscard]] virtual MatrixShape shape() const = 0;

  virtual OperandMatrix load_left(const MatrixPlace& place) = 0;
  virtual OperandMatrix load_right(const MatrixPlace& place) = 0;

  /// It holds nothing until it is cleared.
  virtual SumMatrix declare_sum() = 0;
  virtual void clear(SumMatrix sum) = 0;
  virtual void add_product(SumMatrix sum, OperandMatrix left, OperandMatrix right) = 0;
  /// Multiplies each row by its own of the f32s that lie side by side at this offset in shared memory.
  virtual void scale_rows(SumMatrix sum, const Val& factors) = 0;
  virtual void store_sum(const MatrixPlace& place, SumMatrix sum) = 0;
};

}  // namespace sinter::codegen
