// An f16 or bf16 operand's tile in shared memory, and its way there through registers.
#pragma once

#include <span>

#include "codegen/schedules/gpu/tile.h"

namespace sinter::codegen {

/// How such a tile lies in shared memory.
struct TileLines {
  static constexpr int kItemBytes = 2;

  /// Where an element is, and how much further on another is.
  [[nodiscard]] Val offset(const Val& outer) const { return (outer * distance(1, 0)) + start; }
  [[nodiscard]] int distance(int outer, int depth) const {
    return runs_along_depth ? (outer * line_bytes) + (depth * kItemBytes) : (depth * line_bytes) + (outer * kItemBytes);
  }

  int start = 0;
  int line_bytes = 0;
  bool runs_along_depth = false;
};

/// The tile keeps the orientation that it has in memory, in lines with `kOperandPadding`. A thread moves whole chunks
/// of 16 bytes, each of which is one or more of the operand's vectors.
class PaddedTile {
 public:
  /// `start` is its offset in shared memory.
  PaddedTile(GpuBuilder& gpu, const Frame& frame, const TileOperand& operand, int start);

  [[nodiscard]] TileLines lines() const { return {start_, line_bytes(), operand_.runs_along_depth()}; }
  [[nodiscard]] int end() const { return start_ + (operand_.slow_size() * line_bytes()); }

  /// Appends this thread's share of the tile that stands at `k`. Nothing waits for a plain load until `put`.
  void fetch(const Val& k, Vals& fetched) const;
  /// Stores what `fetch` appended, and returns what follows it.
  // NOLINTNEXTLINE(modernize-use-nodiscard): nothing follows the last tile.
  std::span<const Val> put(std::span<const Val> fetched) const;

 private:
  [[nodiscard]] int line_bytes() const { return padded_line_bytes(operand_.fast_size()); }
  [[nodiscard]] Val line(int turn) const { return first_line_ + (turn * lines_per_turn_); }
  [[nodiscard]] int turns() const;
  [[nodiscard]] bool is_fetched_in_words() const;
  [[nodiscard]] Val read(Point& point) const;

  GpuBuilder& gpu_;
  const Frame& frame_;
  const TileOperand& operand_;
  int start_;
  Padding padding_;
  int lines_per_turn_;
  Val first_line_;
  Val place_;
};

}  // namespace sinter::codegen
