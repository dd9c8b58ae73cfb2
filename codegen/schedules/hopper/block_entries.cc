#include "codegen/schedules/hopper/block_entries.h"

#include "codegen/schedules/score_program.h"
#include "codegen/storage.h"
#include "ir/pipeline.h"

namespace sinter::codegen {

Val spread_rows(const Val& of_rows, const Val& block) {
  Vals lanes;
  for (int i = 0; i < block.lanes(); ++i) lanes.push_back(lane(of_rows, i / 2 % 2));
  return join(lanes);
}

BlockEntries::BlockEntries(GpuBuilder& gpu, const Frame& frame, const TileOrigin& origin, const MaskBounds& bounds)
    : gpu_(gpu),
      frame_(frame),
      kernel_(frame.kernel()),
      bounds_(bounds),
      weight_dtype_(kernel_.exprs[kernel_.product()].dtype),
      entry_(kernel_.entry()),
      analysis_(kernel_.exprs, kernel_.tile.left),
      grid_origin_(frame, analysis_),
      matrix_(grid_origin_.at(Dim::kBatch, origin.batch)) {
  const Expr& last = kernel_.exprs[entry_];
  if (!kernel_.has(ExprKind::kSoftmax) && last.kind == ExprKind::kRound && last.dtype == weight_dtype_) {
    entry_ = last.operands[0];  // Packing rounds it.
  }
  const Val row = origin.row + frame.index(gpu.thread() % gpu.target().subgroup_size / kQuad);
  for (const int further : {0, kWarpRows / 2}) {
    lines_.push_back(matrix_.at_or_idle(Dim::kRow, row + further, frame.extent(Dim::kRow)));
    lines_.back().hoist({&entry_, 1}, Dim::kReduced);
  }
}

// In a plain block all the keys exist, and the masks of positions let all the scores through.
Val BlockEntries::compute_as(bool is_plain, const Vals& scores, const Val& first_key, const Supply& supply) const {
  const int lanes = analysis_.vector().lanes;
  const std::vector<ExprId> ids = kernel_.scores();
  const Val own = gpu_.thread() % kQuad * 2;
  const Val own_key = first_key + frame_.index(own);
  const Val end = frame_.extent(Dim::kReduced);
  Vals found(scores[0].lanes() / lanes);
  for (int at = 0; at < scores[0].lanes(); at += lanes) {
    if (at / 2 % 2 == 1) continue;
    const int further = (at / 4 * 8) + (at % 2);
    const Val key = own_key + further;
    std::vector<Point> points;
    for (int row = 0; row < 2; ++row) {
      points.push_back(is_plain ? lines_[row].at(Dim::kReduced, key) : lines_[row].at_or_idle(Dim::kReduced, key, end));
      Point& point = points.back();
      if (row == 0 && supply) supply(point, own + further);
      if (row == 1) point.adopt(points.front(), Dim::kRow);
      for (std::size_t i = 0; i < ids.size(); ++i) point.define(ids[i], slice(scores[i], at + (2 * row), lanes));
      for (const MaskBounds::Mask& mask : bounds_.masks()) {
        if (is_plain && mask.condition != kNoExpr)
          point.define(mask.condition, gpu_.constant(Type::kBool, mask.lets_through));
      }
      const Val entry = broadcast(point[entry_], lanes);
      found[(at + (2 * row)) / lanes] = is_plain ? entry : select(key < end, entry, hidden_entry(kernel_));
    }
  }
  return join(found);
}

Val BlockEntries::compute(const Vals& scores, const Val& first_key, const Supply& supply) const {
  const Val last_key = first_key + (kernel_.tile.depth - 1);
  const Val is_plain = (last_key < frame_.extent(Dim::kReduced)) & bounds_.lets_through({first_key, last_key});
  return gpu_.either(
      is_plain, {scores[0]}, [&] { return Vals{compute_as(true, scores, first_key, supply)}; },
      [&] { return Vals{compute_as(false, scores, first_key, supply)}; })[0];
}

Val BlockEntries::pack(const Val& weights) const {
  const Val bits = to_bits(weights, weight_dtype_);
  Vals words;
  for (int i = 0; i < bits.lanes(); i += 2) words.push_back(lane(bits, i) | (lane(bits, i + 1) << 16));
  return join(words);
}

}  // namespace sinter::codegen
