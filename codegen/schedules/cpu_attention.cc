// Attention on the CPU. A workgroup keeps its queries, and takes the keys and the values a block at a time.
//
// After each block a row's sums are its result for the keys so far: the block's weights are divided by the total so
// far, and the earlier sums shrink to their share of it. So no sum outgrows the values, and up to one block of keys
// gets the weights of a plain softmax.
#include <functional>
#include <limits>
#include <vector>

#include "codegen/elementwise.h"
#include "codegen/schedules/cpu_slabs.h"
#include "codegen/schedules/cpu_walk.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// One instruction, where `max` takes several. A NaN that it drops still reaches the sum of the exponentials.
Val larger(const Val& a, const Val& b) { return select(a > b, a, b); }

/// Finds the logits that a mask makes -infinity whatever their scores are.
class Masking {
 public:
  explicit Masking(const Frame& frame) : frame_(frame), kernel_(frame.kernel()), needs_score_(kernel_.exprs.size()) {
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      needs_score_[id] = kernel_.exprs[id].kind == ExprKind::kScore;
      for (const ExprId operand : kernel_.exprs[id].operands)
        needs_score_[id] = needs_score_[id] || needs_score_[operand];
    }
  }

  /// Whether any can be. A lookup must check its index even where it is hidden.
  [[nodiscard]] bool applies_to(ExprId logit) const {
    return !kernel_.has(ExprKind::kLookup) && is_mask(past_conversions(logit));
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the masks are many.
  Val hides(Point& point, ExprId id) const {
    if (!needs_score_[id]) return point[id] == kHidden;
    const ExprId source = past_conversions(id);
    if (!is_mask(source)) return frame_.builder().constant(Type::kBool, 0);
    const auto& operands = kernel_.exprs[source].operands;
    return select(point[operands[0]], hides(point, operands[1]), hides(point, operands[2]));
  }

 private:
  [[nodiscard]] ExprId past_conversions(ExprId id) const {
    const Expr* expr = &kernel_.exprs[id];
    while ((expr->kind == ExprKind::kRound || expr->op == Op::kCast) &&
           is_floating(kernel_.exprs[expr->operands[0]].dtype)) {
      id = expr->operands[0];
      expr = &kernel_.exprs[id];
    }
    return id;
  }

  [[nodiscard]] bool is_mask(ExprId id) const {
    const Expr& expr = kernel_.exprs[id];
    return expr.op == Op::kWhere && !needs_score_[expr.operands[0]] &&
           !(needs_score_[expr.operands[1]] && needs_score_[expr.operands[2]]);
  }

  const Frame& frame_;
  const KernelDescription& kernel_;
  std::vector<bool> needs_score_;
};

class CpuAttention {
 public:
  CpuAttention(CpuBuilder& cpu, const Frame& frame)
      : cpu_(cpu),
        frame_(frame),
        kernel_(frame.kernel()),
        tile_(kernel_.tile),
        softmax_(kernel_.exprs[kernel_.find(ExprKind::kSoftmax)]),
        logit_(softmax_.operands[0]),
        masking_(frame),
        type_(compute_type(softmax_.dtype)),
        lanes_(kernel_.vector.lanes),
        origin_(frame),
        queries_(frame, origin_, TileOperand::Side::kLeft, ExprKind::kScore),
        keys_(frame, origin_, TileOperand::Side::kRight, ExprKind::kScore),
        values_(frame, origin_, TileOperand::Side::kRight),
        along_keys_(kernel_.exprs, {Dim::kReduced, lanes_}),
        grid_origin_(frame, along_keys_),
        logits_(grid_origin_.at(Dim::kBatch, origin_.batch)),
        query_slab_(cpu, type_, lanes_, tile_.rows, queries_.depth, queries_.runs_along_depth()),
        key_slab_(cpu, type_, keys_),
        value_slab_(cpu, type_, values_),
        weights_(cpu, type_, lanes_, kStripRows, tile_.depth, true),
        sums_(cpu, type_, tile_.rows * tile_.columns),
        maxima_(cpu, type_, tile_.rows),
        totals_(cpu, type_, tile_.rows),
        in_block_(cpu, type_, kStripRows),
        shifts_(cpu, type_, kStripRows),
        old_shares_(cpu, type_, kStripRows) {}

  void emit() {
    const Val zero = frame_.index(0);
    const Stretch rows{origin_.row, min(frame_.extent(Dim::kRow) - origin_.row, frame_.size(kernel_.row_span))};
    const Stretch columns{zero, frame_.extent(Dim::kElement)};
    query_slab_.pack(queries_, rows, {zero, frame_.extent(Dim::kInner)});
    maxima_.fill(zero, frame_.index(tile_.rows), lanes_, kHidden);
    totals_.fill(zero, frame_.index(tile_.rows), lanes_, 0);
    for (const ScratchArray* array : {&in_block_, &old_shares_}) array->fill(zero, frame_.index(kStripRows), lanes_, 0);

    // An infinite sum should be a NaN if its weight is 0 as a share of the whole total, which only a second sweep
    // knows.
    const auto goes_on = [](const Vals& state) { return (state[0] == 0) | ((state[0] == 1) & state[1]); };
    repeat_while({zero, cpu_.constant(Type::kBool, 0)}, goes_on, [&](const Vals& state) {
      sweep(rows.count, state[0] != 0);
      return Vals{state[0] + 1, has_infinite_sum(rows.count)};
    });

    store_block(frame_, origin_.batch, rows, columns, [&](const Val& row, const Val& column) {
      Val sum = sums_.get((row * tile_.columns) + column, lanes_);
      if (softmax_.immediate != 0) return Vals{sum};
      return Vals{select(totals_.get(row, 1) == 0, std::numeric_limits<double>::quiet_NaN(), sum)};
    });
  }

 private:
  [[nodiscard]] Val vector_of(double value) const { return broadcast(cpu_.constant(type_, value), lanes_); }
  [[nodiscard]] Val exp(Op form, const Val& a) const {
    const DType dtype = type_ == Type::kF64 ? f64 : f32;
    return apply(form, dtype, dtype, {a});
  }

  // Takes all the keys into the sums of the tile's `rows`. If `settled`, their maxima and totals are final already.
  void sweep(const Val& rows, const Val& settled) {
    const Val zero = frame_.index(0);
    const Stretch columns{zero, frame_.extent(Dim::kElement)};
    sums_.fill(zero, ceil_divide(rows, kRegisterRows) * (kRegisterRows * tile_.columns), lanes_, 0);
    for_each_stretch(frame_.extent(Dim::kReduced), tile_.depth, [&](const Stretch& block) {
      key_slab_.pack({zero, frame_.extent(Dim::kInner)}, block);
      value_slab_.pack(block, columns);
      if (!masking_.applies_to(logit_)) {
        for_each_stretch(rows, kStripRows, [&](const Stretch& strip) { attend(strip, block, settled); });
        return;
      }
      // A weight of 0 makes a NaN of a value that is not finite, so such a block counts even where it is hidden.
      const Val always_counts = ~value_slab_.is_finite(block.count, columns.count);
      for_each_stretch(rows, kStripRows, [&](const Stretch& strip) {
        cpu_.when(is_needed(strip, block, always_counts), [&] { attend(strip, block, settled); });
      });
    });
  }

  Val has_infinite_sum(const Val& rows) {
    const Vals greatest = cpu_.loop(
        frame_.index(0), rows * tile_.columns, lanes_, {vector_of(0)},
        [&](const Val& at, const Vals& so_far) { return Vals{larger(abs(sums_.get(at, lanes_)), so_far[0])}; });
    return any_lane(greatest[0] == -kHidden);
  }

  [[nodiscard]] Point line_of_logits(const Val& row) const {
    Point line = logits_.at(Dim::kRow, origin_.row + row);
    line.hoist({&logit_, 1}, Dim::kReduced);
    return line;
  }

  // Whether `known` holds, or a row of the strip sees a key of the block. Under a causal mask the last row sees most.
  Val is_needed(const Stretch& strip, const Stretch& block, const Val& known) {
    const auto goes_on = [](const Vals& state) { return (state[0] != 0) & ~state[1]; };
    return repeat_while({strip.count, known}, goes_on, [&](const Vals& state) {
      const Val row = state[0] - 1;
      const Point line = line_of_logits(strip.first + row);
      const Vals seen =
          walk(line, Dim::kReduced, block.first, block.end(), lanes_, {broadcast(cpu_.constant(Type::kU32, 0), lanes_)},
               [&](Point& point, const Val&, const Vals& so_far) {
                 return Vals{select(restrict(point.active(), ~masking_.hides(point, logit_)), 1, so_far[0])};
               });
      return Vals{row, any_lane(seen[0] != 0)};
    })[1];
  }

  // Each step is a loop of its own over the strip, so that the core can overlap one row's waits with the next.
  void attend(const Stretch& strip, const Stretch& block, const Val& settled) {
    multiply(
        query_slab_, strip, key_slab_, block.count, frame_.extent(Dim::kInner),
        [&](const SumPlace& place, const Val& score) { place.put(weights_.elements, weights_.row_stride, score); });
    const auto for_rows = [&](int step, const std::function<void(const Val& row)>& visit) {
      cpu_.loop(frame_.index(0), strip.count, step, visit);
    };
    for_rows(1, [&](const Val& row) { make_logits(strip, row, block); });
    for_rows(lanes_, [&](const Val& row) { raise_maxima(strip, row); });
    for_rows(1, [&](const Val& row) { exponentiate(row, block); });
    for_rows(lanes_, [&](const Val& row) { raise_totals(strip, row, settled); });
    for_rows(1, [&](const Val& row) { normalize(row, block); });

    const ScratchArray sums = sums_.from(strip.first * tile_.columns);
    multiply(weights_, {frame_.index(0), strip.count}, value_slab_, frame_.extent(Dim::kElement), block.count,
             [&](const SumPlace& place, const Val& sum) {
               const Val share = old_shares_.get(place.row, 1, place.down);
               place.put(sums, tile_.columns, mad(place.get(sums, tile_.columns, lanes_), share, sum));
             });
  }

  [[nodiscard]] ScratchArray weights_of(const Val& row) const {
    return weights_.elements.from(row * weights_.row_stride);
  }

  // Leaves the row's greatest logit in `in_block_`. Lanes past the last key are hidden.
  void make_logits(const Stretch& strip, const Val& row, const Stretch& block) {
    const ScratchArray weights = weights_of(row);
    const Point line = line_of_logits(strip.first + row);
    const Vals greatest = walk(line, Dim::kReduced, block.first, block.end(), lanes_, {vector_of(kHidden)},
                               [&](Point& point, const Val& key, const Vals& so_far) {
                                 point.define(kernel_.find(ExprKind::kScore), weights.get(key - block.first, lanes_));
                                 Val logit = point[logit_];
                                 if (point.active().defined()) logit = select(point.active(), logit, kHidden);
                                 weights.put(key - block.first, broadcast(logit, lanes_));
                                 return Vals{larger(logit, so_far[0])};
                               });
    in_block_.put(row, fold_lanes(greatest[0], larger));
  }

  // Brings the totals to the new maxima too.
  void raise_maxima(const Stretch& strip, const Val& row) {
    const Val old = maxima_.get(strip.first + row, lanes_);
    const Val greatest = larger(in_block_.get(row, lanes_), old);
    const Val shift = select(greatest == kHidden, 0, greatest);  // -inf - -inf would be a NaN.
    maxima_.put(strip.first + row, greatest);
    shifts_.put(row, shift);
    // Never the rough form, whose errors would add up over the blocks.
    totals_.put(strip.first + row, totals_.get(strip.first + row, lanes_) * exp(Op::kExp, old - shift));
  }

  // Leaves the row's sum in `in_block_`.
  void exponentiate(const Val& row, const Stretch& block) {
    const ScratchArray weights = weights_of(row);
    const Val shift = shifts_.get(row, 1);
    const Vals sum =
        cpu_.loop(frame_.index(0), block.count, lanes_, {vector_of(0)}, [&](const Val& at, const Vals& so_far) {
          const Val term = exp(softmax_.op, weights.get(at, lanes_) - shift);
          weights.put(at, term);
          return Vals{so_far[0] + term};
        });
    in_block_.put(row, fold_lanes(sum[0], std::plus<>()));
  }

  // Leaves the inverse of each new total in `in_block_`, or 0 for a row that has seen nothing yet.
  void raise_totals(const Stretch& strip, const Val& row, const Val& settled) {
    const Val old = totals_.get(strip.first + row, lanes_);
    const Val total = select(settled, old, old + in_block_.get(row, lanes_));
    totals_.put(strip.first + row, total);
    in_block_.put(row, select(total == 0, 0, 1 / total));
    old_shares_.put(row, select(total == 0, 0, old / total));
  }

  void normalize(const Val& row, const Stretch& block) {
    const ScratchArray weights = weights_of(row);
    const Val inverse = in_block_.get(row, 1);
    cpu_.loop(frame_.index(0), block.count, lanes_,
              [&](const Val& at) { weights.put(at, round_to(weights.get(at, lanes_) * inverse, softmax_.dtype)); });
  }

  CpuBuilder& cpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const MatmulTile& tile_;
  const Expr& softmax_;
  ExprId logit_;
  Masking masking_;
  Type type_;
  int lanes_;
  TileOrigin origin_;
  TileOperand queries_;
  TileOperand keys_;
  TileOperand values_;
  LaneAnalysis along_keys_;
  Point grid_origin_;
  Point logits_;

  LeftSlab query_slab_;
  RightSlab key_slab_;
  RightSlab value_slab_;
  LeftSlab weights_;  // Of one strip and one block. They start as its scores.
  // For each row of the tile.
  ScratchArray sums_;
  ScratchArray maxima_;
  ScratchArray totals_;
  // For each row of the strip.
  ScratchArray in_block_;
  ScratchArray shifts_;
  ScratchArray old_shares_;
};

}  // namespace

void emit_cpu_attention(CpuBuilder& cpu, const Frame& frame) { CpuAttention(cpu, frame).emit(); }

}  // namespace sinter::codegen
