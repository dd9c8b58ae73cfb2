// What attention computes, whichever schedule walks it.
//
// A schedule takes the keys a block at a time. After each block a row's sums are its result for the keys so far: the
// block's weights are divided by the total so far, and the earlier sums shrink to their share of it. So no sum outgrows
// the values, and up to one block of keys gets the weights of a plain softmax.
#pragma once

#include <functional>

#include "codegen/schedules/score_program.h"

namespace sinter::codegen {

/// One instruction, where `max` takes several. A NaN that it drops still reaches the sum of the exponentials.
inline Val larger(const Val& a, const Val& b) { return select(a > b, a, b); }

/// One walk over the keys from `begin` to `end`, which starts afresh.
struct Sweep {
  Val begin;
  Val end;
  /// Whether the sweep before this one took all the keys, so that its maxima and totals give `AttentionProgram::floor`.
  Val has_floors;
};

class AttentionProgram : public ScoreProgram {
 public:
  /// `frame` outlives it.
  explicit AttentionProgram(const Frame& frame);
  AttentionProgram(const AttentionProgram&) = delete;
  AttentionProgram& operator=(const AttentionProgram&) = delete;
  ~AttentionProgram() = default;

  /// What is taken from the logits of a row with this maximum: -inf - -inf would be a NaN.
  static Val shift(const Val& maximum) { return select(maximum == kHidden, 0, maximum); }
  /// The exponential of a shifted logit.
  [[nodiscard]] Val term(const Val& shifted) const { return compute(softmax_.op, shifted); }
  /// A row's total, brought from its old maximum to a new shift. Errors of a rough exponential would add up here.
  [[nodiscard]] Val carry(const Val& total, const Val& maximum, const Val& shift) const {
    return total * compute(Op::kExp, maximum - shift);
  }
  /// `part / total`, or 0 for a row that has seen nothing yet.
  static Val share(const Val& part, const Val& total) { return select(total == 0, 0, part / total); }
  /// `point` is at the term's query and key.
  [[nodiscard]] Val weight(Point& point, const Val& term, const Val& inverse_total) const;
  /// The logit below which a weight counts as 0 in this sweep, given the row's maximum and total in the one before.
  [[nodiscard]] Val floor(const Sweep& sweep, const Val& maximum, const Val& total) const;
  /// Whether a row whose total is 0 gives zeros, and not NaNs.
  [[nodiscard]] bool zeroes_hidden_rows() const { return softmax_.immediate != 0; }

  /// Sweeps the keys of the workgroup's part. `sweep` maps a state of single lanes to the next, followed by whether any
  /// of the workgroup's sums is infinite. Such a sum should be a NaN if its weight is 0 as a share of the whole total.
  /// So a part then sweeps all the keys to learn that total, and its own once more.
  Vals sweep_until_settled(const TileOrigin& origin, const Vals& state,
                           const std::function<Vals(const Sweep&, const Vals& state)>& sweep) const;

  /// The kernel with only the stores that follow from its product.
  [[nodiscard]] const Frame& results() const { return results_; }
  [[nodiscard]] bool is_split() const { return !frame_.kernel().part_span.is(0); }
  /// Whether there are other stores, as for a part or a backward pass.
  [[nodiscard]] bool has_statistics() const {
    return without_statistics_.stores.size() < frame_.kernel().stores.size();
  }
  /// Does those. `row` is at one query.
  void store_statistics(Point& row, const Val& maximum, const Val& total) const;

 private:
  [[nodiscard]] Val compute(Op op, const Val& a) const;

  const Expr& softmax_;
  KernelDescription without_statistics_;
  Frame results_;
};

}  // namespace sinter::codegen
