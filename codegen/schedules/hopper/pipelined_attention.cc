// Attention in f16 or bf16 on Hopper: an online softmax of the scores in a `BlockPipeline`.
//
// Rows are scaled by their greatest logit so far, and divided by their totals at the end. Such a sum may overflow where
// the result does not. That too calls for the second launch, whose second sweep knows each row's total.
#include <limits>
#include <numbers>

#include "codegen/schedules/attention_program.h"
#include "codegen/schedules/hopper/block_pipeline.h"
#include "codegen/schedules/hopper/warp_epilogue.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

// The lanes that belong to one of a thread's two rows.
Val row_of(const Val& block, int row) {
  Vals pairs;
  for (int i = 2 * row; i < block.lanes(); i += 4) pairs.push_back(slice(block, i, 2));
  return join(pairs);
}

Val fold_rows(const Val& block, const std::function<Val(const Val&, const Val&)>& combine) {
  return join({fold_lanes(row_of(block, 0), combine), fold_lanes(row_of(block, 1), combine)});
}

// Its error is far below the rounding of the weights to 16 bits.
Val quick_exp(const Val& a) { return approximate_exp2(a * std::numbers::log2e); }

// Maxima under which the same rows would have totals from a half to one.
Val above_totals(const Val& maxima, const Val& totals) {
  constexpr int kMantissaBits = 23;
  constexpr int kExponentOfAHalf = 126;
  const Val doublings = (bitcast(totals, Type::kI32) >> kMantissaBits) - kExponentOfAHalf;
  return mad(convert(doublings, Type::kF32), std::numbers::ln2, maxima);
}

class PipelinedAttention {
 public:
  PipelinedAttention(CudaBuilder& gpu, const Frame& frame) : gpu_(gpu), program_(frame), pipeline_(gpu, frame) {}

  // What goes from one sweep to the next is where a second one starts its maxima.
  void emit() {
    pipeline_.emit({zeros()},
                   [&](const BlockPipeline::Turn& turn, const Vals& before) { return attend(turn, before[0]); });
  }

 private:
  [[nodiscard]] Val zeros() const { return broadcast(gpu_.constant(Type::kF32, 0), 2); }

  [[nodiscard]] Val whole_totals(Val shares) const {
    for (int mask = 1; mask < kQuad; mask *= 2) shares = shares + gpu_.shuffle_xor(shares, mask);
    return shares;
  }

  // `rows` has the greatest logits so far, and this thread's share of the sums of the weights.
  [[nodiscard]] BlockPipeline::Weighed weigh(const Val& logits, const Vals& rows) const {
    Val maxima = max(rows[0], fold_rows(logits, [](const Val& a, const Val& b) { return max(a, b); }));
    for (int mask = 1; mask < kQuad; mask *= 2) maxima = max(maxima, gpu_.shuffle_xor(maxima, mask));
    const Val shift = AttentionProgram::shift(maxima);
    Val weights = quick_exp(logits - spread_rows(shift, logits));
    const Val shrinkage = quick_exp(rows[0] - shift);
    const Val shares = mad(rows[1], shrinkage, fold_rows(weights, std::plus<>()));
    if (pipeline_.has_one_block()) {
      const Val totals = whole_totals(shares);
      weights = scale_rows(weights, select(totals == 0, 0, approximate_reciprocal(totals)));
    }
    return {weights, shrinkage, {maxima, shares}};
  }

  // What turns sums into results, those of rows that saw nothing included.
  [[nodiscard]] Val final_factors(const Val& totals) const {
    const double of_nothing = program_.zeroes_hidden_rows() ? 1 : std::numeric_limits<double>::quiet_NaN();
    return select(totals == 0, of_nothing,
                  pipeline_.has_one_block() ? totals.constant(1) : approximate_reciprocal(totals));
  }

  void store_statistics(const BlockPipeline::Turn& turn, const Val& maxima, const Val& totals) const {
    gpu_.when(~turn.sweep.is_repeat & (gpu_.thread() % kQuad == 0), [&] {
      for (int row = 0; row < 2; ++row) {
        Point line = turn.entries.line(row);
        program_.store_statistics(line, lane(maxima, row), lane(totals, row));
      }
    });
  }

  [[nodiscard]] Vals attend(const BlockPipeline::Turn& turn, const Val& known_maxima) const {
    Vals rows{select(turn.sweep.is_repeat, known_maxima, kHidden), zeros()};
    const Val sums =
        pipeline_.sum_blocks(turn, rows, [&](const Val& first_key, const auto& scores, const Vals& so_far) {
          return weigh(turn.entries.compute(scores(), first_key), so_far);
        });
    const Val totals = whole_totals(rows[1]);
    const Val taint = BlockPipeline::taint(sums);
    const Val results = scale_rows(sums, final_factors(totals));
    if (program_.has_statistics()) store_statistics(turn, rows[0], totals);
    gpu_.when(turn.sweep.is_last, [&] {
      WarpEpilogue(pipeline_.hopper(), program_.results(), turn.origin, 1, turn.buffer).finish({results});
    });
    return {taint, above_totals(rows[0], totals)};
  }

  CudaBuilder& gpu_;
  AttentionProgram program_;
  BlockPipeline pipeline_;
};

}  // namespace

void emit_pipelined_attention(CudaBuilder& gpu, const Frame& frame) { PipelinedAttention(gpu, frame).emit(); }

}  // namespace sinter::codegen
