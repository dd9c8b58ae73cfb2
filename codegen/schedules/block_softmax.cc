#include "codegen/schedules/block_softmax.h"

#include <numbers>

#include "codegen/storage.h"
#include "ir/pipeline.h"

namespace sinter::codegen {
namespace {

// The threads that share a row.
constexpr int kQuad = 4;

// The lanes that belong to one of a thread's two rows.
Val row_of(const Val& block, int row) {
  Vals pairs;
  for (int i = 2 * row; i < block.lanes(); i += 4) pairs.push_back(slice(block, i, 2));
  return join(pairs);
}

Val fold_rows(const Val& block, const std::function<Val(const Val&, const Val&)>& combine) {
  return join({fold_lanes(row_of(block, 0), combine), fold_lanes(row_of(block, 1), combine)});
}

// A value for each row, repeated for each of the block's lanes.
Val spread(const Val& of_rows, const Val& block) {
  Vals lanes;
  for (int i = 0; i < block.lanes(); ++i) lanes.push_back(lane(of_rows, i / 2 % 2));
  return join(lanes);
}

// Its error is far below the rounding of the weights to 16 bits.
Val quick_exp(const Val& a) { return approximate_exp2(a * std::numbers::log2e); }

}  // namespace

BlockSoftmax::BlockSoftmax(GpuBuilder& gpu, const Frame& frame, const TileOrigin& origin, const MaskBounds& bounds)
    : gpu_(gpu),
      frame_(frame),
      kernel_(frame.kernel()),
      softmax_(kernel_.exprs[kernel_.find(ExprKind::kSoftmax)]),
      bounds_(bounds),
      analysis_(kernel_.exprs, kernel_.tile.left),
      grid_origin_(frame, analysis_),
      matrix_(grid_origin_.at(Dim::kBatch, origin.batch)) {
  const Val row = origin.row + frame.index(gpu.thread() % gpu.target().subgroup_size / kQuad);
  for (const int further : {0, kWarpRows / 2}) {
    lines_.push_back(matrix_.at_or_idle(Dim::kRow, row + further, frame.extent(Dim::kRow)));
    lines_.back().hoist({softmax_.operands.data(), 1}, Dim::kReduced);
  }
}

// In a plain block all the keys exist, and the masks of positions let all the scores through.
Val BlockSoftmax::logits(const Val& scores, const Val& first_key, bool is_plain) const {
  const int lanes = analysis_.vector().lanes;
  const Val own = first_key + frame_.index(gpu_.thread() % kQuad * 2);
  const Val end = frame_.extent(Dim::kReduced);
  Vals found(scores.lanes() / lanes);
  for (int at = 0; at < scores.lanes(); at += lanes) {
    if (at / 2 % 2 == 1) continue;
    const Val key = own + ((at / 4 * 8) + (at % 2));
    std::vector<Point> points;
    for (int row = 0; row < 2; ++row) {
      points.push_back(is_plain ? lines_[row].at(Dim::kReduced, key) : lines_[row].at_or_idle(Dim::kReduced, key, end));
      Point& point = points.back();
      if (row == 1) point.adopt(points.front(), Dim::kRow);
      point.define(kernel_.find(ExprKind::kScore), slice(scores, at + (2 * row), lanes));
      for (const MaskBounds::Mask& mask : bounds_.masks()) {
        if (is_plain && mask.condition != kNoExpr)
          point.define(mask.condition, gpu_.constant(Type::kBool, mask.lets_through));
      }
      const Val logit = broadcast(point[softmax_.operands[0]], lanes);
      found[(at + (2 * row)) / lanes] = is_plain ? logit : select(key < end, logit, kHidden);
    }
  }
  return join(found);
}

BlockSoftmax::Weighed BlockSoftmax::weigh(const Val& scores, const Val& first_key, Rows& rows) const {
  const Val last_key = first_key + (kernel_.tile.depth - 1);
  const Val is_plain = (last_key < frame_.extent(Dim::kReduced)) & bounds_.lets_through({first_key, last_key});
  const Val block = gpu_.either(
      is_plain, {scores}, [&] { return Vals{logits(scores, first_key, true)}; },
      [&] { return Vals{logits(scores, first_key, false)}; })[0];

  Val maxima = max(rows.maxima, fold_rows(block, [](const Val& a, const Val& b) { return max(a, b); }));
  for (int mask = 1; mask < kQuad; mask *= 2) maxima = max(maxima, gpu_.shuffle_xor(maxima, mask));
  const Val shift = select(maxima == kHidden, 0, maxima);  // -inf - -inf would be a NaN.
  const Weighed weighed{quick_exp(block - spread(shift, block)), quick_exp(rows.maxima - shift)};
  rows = {maxima, mad(rows.totals, weighed.shrinkage, fold_rows(weighed.weights, std::plus<>()))};
  return weighed;
}

Val BlockSoftmax::normalize(const Val& weights, const Rows& rows) const {
  const Val totals = whole_totals(rows);
  return scale_rows(weights, select(totals == 0, 0, approximate_reciprocal(totals)));
}

Val BlockSoftmax::pack(const Val& weights) const {
  const Val bits = to_bits(weights, softmax_.dtype);
  Vals words;
  for (int i = 0; i < bits.lanes(); i += 2) words.push_back(lane(bits, i) | (lane(bits, i + 1) << 16));
  return join(words);
}

Val BlockSoftmax::whole_totals(const Rows& rows) const {
  Val totals = rows.totals;
  for (int mask = 1; mask < kQuad; mask *= 2) totals = totals + gpu_.shuffle_xor(totals, mask);
  return totals;
}

Val BlockSoftmax::final_factors(const Val& totals, bool is_normalized) const {
  const double of_nothing = softmax_.immediate != 0 ? 1 : std::numeric_limits<double>::quiet_NaN();
  return select(totals == 0, of_nothing, is_normalized ? totals.constant(1) : approximate_reciprocal(totals));
}

Val BlockSoftmax::above_totals(const Val& maxima, const Val& totals) {
  constexpr int kMantissaBits = 23;
  constexpr int kExponentOfAHalf = 126;
  const Val doublings = (bitcast(totals, Type::kI32) >> kMantissaBits) - kExponentOfAHalf;
  return mad(convert(doublings, Type::kF32), std::numbers::ln2, maxima);
}

Val BlockSoftmax::scale_rows(const Val& block, const Val& factors) { return block * spread(factors, block); }

}  // namespace sinter::codegen
