#include "codegen/schedules/gpu/staged_tile.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "codegen/schedules/gpu/tile.h"
#include "codegen/storage.h"

namespace sinter::codegen {

Val StagedTile::offset(const Val& slow, const Val& fast) const {
  const Val in_line = (fast % kPanelWidth) ^ (slow % kChunk * kChunk);
  return (fast / kPanelWidth * panel_bytes()) + (slow * kLineBytes) + (in_line * kItemBytes) + start_;
}

void StagedTile::fill(const Val& stage, const Val& k) const {
  const Padding padding(frame_, operand_);
  // Only whole chunks of a buffer can be copied as they are.
  if (operand_.lanes != kChunk || !padding.is_whole_load(frame_, operand_)) {
    fill_through_registers(stage, k);
    return;
  }
  for (int turn = 0; turn < TileVector::turns(frame_, operand_); ++turn) {
    const TileVector at(gpu_, frame_, operand_, stage.constant(turn));
    at.visit(frame_, operand_, k, [&](Point& point, Val inside) {
      inside = padding.passes(point, inside);
      const Expr& load = frame_.kernel().exprs[padding.core];
      const Elements chunk{frame_.buffer(load.immediate), point[load.operands[0]], kItemBytes};
      gpu_.copy_async(stage + offset(at.slow, at.fast), GpuBuilder::address(chunk), CudaBuilder::kWidestCopy, inside);
    });
  }
}

// A few vectors are in flight at once.
void StagedTile::fill_through_registers(const Val& stage, const Val& k) const {
  const DType dtype = frame_.kernel().exprs[operand_.value].dtype;
  const int turns = TileVector::turns(frame_, operand_);
  const int unroll = std::min(turns, kChunk);
  gpu_.when(k < frame_.extent(Dim::kReduced), [&] {
    gpu_.loop(stage.constant(0), stage.constant(turns), unroll, [&](const Val& turn) {
      Vals offsets;
      Vals vectors;
      for (int i = 0; i < unroll; ++i) {
        const TileVector at(gpu_, frame_, operand_, turn + i);
        offsets.push_back(stage + offset(at.slow, at.fast));
        at.visit(frame_, operand_, k, [&](Point& point, const Val& inside) {
          vectors.push_back(to_bits(select(inside, point[operand_.value], 0), dtype));
        });
      }
      for (int i = 0; i < unroll; ++i) {
        gpu_.store_shared_bits(offsets[i], broadcast(vectors[i], operand_.lanes), kItemBytes);
      }
    });
  });
}

StageRing::StageRing(CudaBuilder& gpu, const Frame& frame, const TileOrigin& origin)
    : gpu_(gpu),
      frame_(frame),
      left_operand_(frame, origin, TileOperand::Side::kLeft),
      right_operands_(right_operands(frame, origin)),
      tiles_{{gpu, frame, left_operand_, 0}},
      lead_(frame.kernel().tile.stages - 1) {
  for (const TileOperand& operand : right_operands_) tiles_.emplace_back(gpu, frame, operand, tiles_.back().end());
  gpu.reserve_shared(bytes());
  gpu.loop(gpu.constant(Type::kU32, 0), gpu.constant(Type::kU32, lead_), 1,
           [&](const Val& i) { fill(i * stage_bytes(), frame.index(i * left_operand_.depth)); });
}

void StageRing::fill(const Val& stage, const Val& k) const {
  for (const StagedTile& tile : tiles_) tile.fill(stage, k);
  gpu_.commit_copies();
}

Vals StageRing::walk(Vals sums, const Step& step) const {
  const int depth = left_operand_.depth;
  const int last_stage = lead_ * stage_bytes();
  // The state is the accumulators, the present stage, and the one before it.
  sums.insert(sums.end(), {gpu_.constant(Type::kU32, 0), gpu_.constant(Type::kU32, last_stage)});
  sums = gpu_.loop(frame_.index(0), frame_.extent(Dim::kReduced), depth, sums, [&](const Val& k, const Vals& before) {
    const Val& stage = before[before.size() - 2];
    Vals after = step(stage, {before.begin(), before.end() - 2}, [&] { fill(before.back(), k + (lead_ * depth)); });
    after.insert(after.end(), {select(stage == last_stage, 0, stage + stage_bytes()), stage});
    return after;
  });
  sums.resize(sums.size() - 2);
  gpu_.wait_for_copies(0);
  return sums;
}

}  // namespace sinter::codegen
