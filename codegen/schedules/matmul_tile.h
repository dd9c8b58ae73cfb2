// What all matmul schedules share: which tile a workgroup has, and its two operands.
#pragma once

#include <deque>

#include "codegen/point.h"

namespace sinter::codegen {

/// Where a workgroup's tile starts.
struct TileOrigin {
  explicit TileOrigin(const Frame& frame) : TileOrigin(frame, frame.builder().workgroup()) {}
  /// For a workgroup that takes many tiles. `tile` is a u32.
  TileOrigin(const Frame& frame, const Val& tile);

  /// How many tiles there are, as a u32. Those of a cluster, which lie one below the other, count as one.
  static Val count(const Frame& frame);

  Val batch;
  Val row;
  Val column;
};

/// One operand, as a tile of `size` by `MatmulTile::depth` points. Its vectors run along `fast`; `slow` is the other
/// dimension. One of the two is `summed`, and the other is `outer`.
struct TileOperand {
  enum class Side : std::uint8_t { kLeft, kRight };

  /// `product` is the kind of the expression whose operand it is: `kProduct`, or `kScore`.
  TileOperand(const Frame& frame, const TileOrigin& origin, Side side, ExprKind product = ExprKind::kProduct)
      : TileOperand(frame, origin, side, frame.kernel().find(product)) {}
  TileOperand(const Frame& frame, const TileOrigin& origin, Side side, ExprId product);
  TileOperand(const TileOperand&) = delete;
  TileOperand& operator=(const TileOperand&) = delete;
  ~TileOperand() = default;

  [[nodiscard]] bool runs_along_depth() const { return fast == summed; }
  [[nodiscard]] int fast_size() const { return runs_along_depth() ? depth : size; }
  [[nodiscard]] int slow_size() const { return runs_along_depth() ? size : depth; }

  ExprId value;
  Dim outer;
  Dim summed;
  int size;
  int depth;
  Val outer_start;
  LaneAnalysis analysis;
  int lanes;
  Dim fast;
  Dim slow;
  Point grid_origin;
  /// The start of the workgroup's matrix in the batch.
  Point matrix;
};

/// The right operand of each of the kernel's products.
std::deque<TileOperand> right_operands(const Frame& frame, const TileOrigin& origin);

}  // namespace sinter::codegen
