// A subgroup's block of a workgroup's product, in the matrices of a `MatrixUnit`.
#pragma once

#include <span>
#include <vector>

#include "codegen/schedules/gpu/padded_tile.h"

namespace sinter::codegen {

/// The subgroups divide a tile of `rows` by `columns` evenly. It may have several products of one left operand.
class SubgroupBlock {
 public:
  /// The sums hold nothing until they are cleared. `unit` outlives it.
  SubgroupBlock(GpuBuilder& gpu, MatrixUnit& unit, int threads, int rows, int columns, int products = 1);

  void clear();
  /// Adds the products of tiles that are `depth` deep.
  void multiply(const TileLines& left, std::span<const TileLines> rights, int depth);
  /// `factors` is where shared memory has an f32 for each row of the tile.
  void scale_rows(int factors);
  /// Each stores one matrix of sums. They are valid for as long as the block is.
  [[nodiscard]] std::vector<Fragment> fragments() const;

 private:
  /// Its part of an operand's outer dimension: `count` matrices of `extent` each.
  struct Part {
    Part(int size, int extent, const Val& part, int parts)
        : extent(extent), count(size / parts / extent), start(part * (count * extent)) {}

    [[nodiscard]] Val at(int matrix) const { return start + (matrix * extent); }

    int extent;
    int count;
    Val start;
  };

  [[nodiscard]] std::vector<OperandMatrix> load(const TileLines& tile, bool is_left, int depth) const;

  MatrixUnit& unit_;
  int across_;  // The subgroups that stand side by side.
  Part rows_;
  Part columns_;
  std::vector<SumMatrix> sums_;  // By product, row and column.
};

}  // namespace sinter::codegen
