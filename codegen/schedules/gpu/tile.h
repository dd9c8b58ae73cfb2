// What the GPU matmul schedules share: how threads read an operand's tile, and the epilogue.
#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "codegen/schedules/matmul_tile.h"
#include "codegen/targets/gpu_builder.h"

namespace sinter::codegen {

/// One of the vectors of an operand's tile. They are dealt to the threads in order, in as many turns as it takes.
struct TileVector {
  /// `turn` is a u32. A thread that gets nothing in the only turn of a small tile repeats another's vector.
  TileVector(GpuBuilder& gpu, const Frame& frame, const TileOperand& operand, const Val& turn);
  /// For a schedule that deals them in its own way.
  TileVector(Val slow, Val fast) : slow(std::move(slow)), fast(std::move(fast)) {}

  static int turns(const Frame& frame, const TileOperand& operand);

  /// Calls `use` with the vector's point when the tile stands at `k`, and with whether that is inside the reduced
  /// dimension. Beyond it the operand must count as zero; beyond the outer dimension any values will do.
  void visit(const Frame& frame, const TileOperand& operand, const Val& k,
             const std::function<void(Point&, const Val& inside)>& use) const;

  /// Its position in the tile, as u32.
  Val slow;
  Val fast;
};

/// An operand as the value `core` with pads of zeros around it, of which there may be none.
struct Padding {
  /// A test, and the outcome for which the operand is not a pad's zero.
  struct Guard {
    ExprId condition;
    bool wanted;
  };

  Padding(const Frame& frame, const TileOperand& operand);

  /// Whether `core` is an aligned load, and each vector is all of it or all padding.
  [[nodiscard]] bool is_whole_load(const Frame& frame, const TileOperand& operand) const;
  /// Whether `inside` holds, and the point is no padding.
  [[nodiscard]] Val passes(Point& point, Val inside) const;

  ExprId core;
  std::vector<Guard> guards;
};

/// Accumulators that lie side by side in a row of the tile. The position is u32.
struct Fragment {
  Val row;
  Val column;
  Val values;
  /// Whose they are, as a position in `KernelDescription::products()`.
  int product = 0;
  /// In place of `values`: stores a block of up to 16 by 16 that starts there, and that a subgroup holds in a layout
  /// that only the driver knows.
  std::function<void(const Val& offset, int line_bytes, bool columns_are_lines)> store_block;
};

/// The shared memory that `emit_epilogue` needs at least.
int least_epilogue_bytes(const KernelDescription& kernel);

/// Passes the accumulators through shared memory, so that a thread gets whole vectors whatever the fragments' layout,
/// and the epilogue is a loop and not a copy for each register. No thread may still be using that memory.
void emit_epilogue(GpuBuilder& gpu, const Frame& frame, const TileOrigin& origin, std::span<const Fragment> fragments,
                   int shared_bytes);

}  // namespace sinter::codegen
