// The shapes in shared memory of Hopper's pipelined kernels, on which scheduling and the code generator must agree.
#pragma once

#include "ir/kernel.h"
#include "ir/tensor_map.h"

namespace sinter {

/// Four warps multiply blocks of 64 rows together, of which each warp gets 16.
inline constexpr int kWarpgroupThreads = 128;
inline constexpr int kWarpgroupWarps = 4;
inline constexpr int kBlockRows = 64;
inline constexpr int kWarpRows = 16;
/// The two barriers of a stage.
inline constexpr int kStageBarrierBytes = 16;

/// The registers in which a consumer's thread can keep accumulators and operands, beside its addresses and counters.
/// A ninth warp leaves each thread 168. `setmaxnreg` could move the producer's over, but the driver's linker, which is
/// the only way to get machine code that can be stored, makes the assembler ignore it.
inline int data_registers(int consumers) { return (consumers > 1 ? 168 : 255) - 32; }

/// The registers of the sums and the scores of attention or a chain; and with `overlaps`, of the weights of the block
/// before.
inline int attention_registers(const KernelDescription& kernel, bool overlaps) {
  const MatmulTile& tile = kernel.tile;
  return (tile.columns / 2) + (static_cast<int>(kernel.scores().size()) * tile.depth / 2) +
         (overlaps ? tile.depth / 4 : 0);
}

/// An operand's tile as the copy engine leaves it: in panels of 128-byte lines, which run the way they do in memory.
struct BoxedTile {
  [[nodiscard]] int lines() const { return along_depth ? size : depth; }
  [[nodiscard]] int panels() const { return ((along_depth ? depth : size) - 1) / TensorMap::kLineElements + 1; }
  [[nodiscard]] int panel_bytes() const { return lines() * TensorMap::kLineBytes; }
  [[nodiscard]] int bytes() const { return panels() * panel_bytes(); }

  int size = 0;
  int depth = 0;
  bool along_depth = true;
};

inline BoxedTile left_box(const MatmulTile& tile) { return {tile.rows, tile.depth, tile.left.dim != Dim::kRow}; }
inline BoxedTile right_box(const MatmulTile& tile, Dim summed = Dim::kReduced) {
  return {tile.columns, tile.depth, tile.right.dim == summed};
}

/// The value itself, or the f16 or bf16 value that it only widens.
inline ExprId before_widening(const KernelDescription& kernel, ExprId id) {
  const Expr& expr = kernel.exprs[id];
  const bool widens = expr.op == Op::kCast && expr.dtype == f32 && is_half(kernel.exprs[expr.operands[0]].dtype);
  return widens ? expr.operands[0] : id;
}

/// The columns of each product that a warp takes through the epilogue at a time.
inline int epilogue_columns(const KernelDescription& kernel, int tile_columns) {
  const bool is_narrow = tile_columns % 64 != 0 || kernel.products().size() > 1 || kernel.vector.lanes == 1;
  return is_narrow ? 32 : 64;
}

/// The shared memory that a warp needs for them.
inline int epilogue_warp_bytes(const KernelDescription& kernel, int tile_columns) {
  return static_cast<int>(kernel.products().size()) * kWarpRows * epilogue_columns(kernel, tile_columns) *
         item_size(f32);
}

}  // namespace sinter
