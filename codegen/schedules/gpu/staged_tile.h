// What the tensor-core schedules share: an f16 or bf16 operand's tile in one stage of a ring in shared memory.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "codegen/schedules/matmul_tile.h"
#include "codegen/targets/cuda_builder.h"

namespace sinter::codegen {

/// The elements of a 16-byte chunk, and the rows of one of ldmatrix's matrices.
inline constexpr int kChunk = 8;

/// The tile keeps the orientation that it has in memory, and is cut into panels whose lines have 128 bytes. The chunks
/// of a line are permuted by the line's number, so that a column of eight covers all the banks. This is the layout that
/// wgmma calls the 128-byte swizzle.
class StagedTile {
 public:
  static constexpr int kItemBytes = 2;
  static constexpr int kLineBytes = 128;
  static constexpr int kPanelWidth = kLineBytes / kItemBytes;

  StagedTile(CudaBuilder& gpu, const Frame& frame, const TileOperand& operand, int start)
      : gpu_(gpu), frame_(frame), operand_(operand), start_(start) {}

  [[nodiscard]] const TileOperand& operand() const { return operand_; }
  [[nodiscard]] int panel_bytes() const { return operand_.slow_size() * kLineBytes; }
  [[nodiscard]] int end() const { return start_ + (operand_.size * operand_.depth * kItemBytes); }
  /// Where an element is within the stage.
  [[nodiscard]] Val offset(const Val& slow, const Val& fast) const;

  /// Starts to fetch the tile that stands at `k` into the stage at this offset.
  void fill(const Val& stage, const Val& k) const;

 private:
  void fill_through_registers(const Val& stage, const Val& k) const;

  CudaBuilder& gpu_;
  const Frame& frame_;
  const TileOperand& operand_;
  int start_;
};

/// The stages, each of which holds a tile of the left operand, and then one of each right operand.
class StageRing {
 public:
  /// Reserves the shared memory, and starts to fill all the stages but the last.
  StageRing(CudaBuilder& gpu, const Frame& frame, const TileOrigin& origin);

  [[nodiscard]] const StagedTile& left() const { return tiles_.front(); }
  [[nodiscard]] std::span<const StagedTile> rights() const { return std::span(tiles_).subspan(1); }
  [[nodiscard]] int bytes() const { return (lead_ + 1) * stage_bytes(); }

  /// Waits until this thread's part of the oldest stage that is on its way has arrived.
  void wait_for_oldest() const { gpu_.wait_for_copies(lead_ - 1); }

  /// `refill` starts to fetch into the stage before the present one, which no thread may still be reading.
  using Step = std::function<Vals(const Val& stage, Vals sums, const std::function<void()>& refill)>;
  /// Goes along the depth. Each step calls `refill` once. When it returns, this thread has no copy in flight.
  Vals walk(Vals sums, const Step& step) const;

 private:
  [[nodiscard]] int stage_bytes() const { return tiles_.back().end(); }
  void fill(const Val& stage, const Val& k) const;

  CudaBuilder& gpu_;
  const Frame& frame_;
  TileOperand left_operand_;
  std::deque<TileOperand> right_operands_;
  std::vector<StagedTile> tiles_;
  int lead_;
};

}  // namespace sinter::codegen
