// Attention on any GPU. A block's scores pass through shared memory, where they become weights. So the logits are
// emitted once, in a loop, however the products deal their results to the threads.
#include <functional>
#include <limits>

#include "codegen/schedules/attention_program.h"
#include "codegen/schedules/gpu/entry_rows.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

constexpr int kKeysAtOnce = EntryRows::kKeysAtOnce;

/// Of one query, and the same in all the threads that share it.
struct RowState {
  Val maximum;
  Val total;
};

class GpuAttention {
 public:
  GpuAttention(const AttentionTile& tile, const AttentionProgram& program, AttentionProducts& products)
      : tile_(tile), products_(products), gpu_(tile.gpu), program_(program), rows_(tile) {}

  void emit() {
    const Vals last = program_.sweep_until_settled(tile_.origin, start(), [&](const Sweep& sweep, const Vals& before) {
      Vals state = take_keys(sweep, program_.floor(sweep, row_of(before).maximum, row_of(before).total));
      state.push_back(rows_.vote(products_.has_infinite(sums_of(state))));
      return state;
    });
    const auto [maximum, total] = row_of(last);
    Vals sums = sums_of(last);
    if (program_.has_statistics()) {
      gpu_.when(rows_.leads_row() & (tile_.origin.column == 0),
                [&] { program_.store_statistics(rows_.line(), maximum, total); });
    }
    if (!program_.zeroes_hidden_rows()) {
      sums = rescale(sums, select(total == 0, std::numeric_limits<double>::quiet_NaN(), total.constant(1)));
      gpu_.barrier();
    }
    products_.finish(program_.results(), sums);
  }

 private:
  // A state is a `RowState` and then the sums, lane by lane.
  static Vals state_of(const RowState& row, Vals sums) {
    sums.insert(sums.begin(), {row.maximum, row.total});
    return sums;
  }
  static RowState row_of(const Vals& state) { return {state[0], state[1]}; }
  static Vals sums_of(const Vals& state) { return {state.begin() + 2, state.end()}; }
  Vals start() {
    return state_of({gpu_.constant(program_.type(), kHidden), gpu_.constant(program_.type(), 0)}, products_.start());
  }

  Vals take_keys(const Sweep& sweep, const Val& floor) {
    Vals first = start();
    first.push_back(rows_.next_needed(sweep.begin, sweep.end));
    const auto goes_on = [&](const Vals& state) { return state.back() < sweep.end; };
    Vals last = repeat_while(first, goes_on, [&](const Vals& state) {
      const Val& block = state.back();
      products_.score(block);
      gpu_.barrier();
      RowState row = row_of(state);
      const Val old_share = weigh(block, floor, row);
      Vals next = state_of(row, products_.mix(block, rescale(sums_of({state.begin(), state.end() - 1}), old_share)));
      next.push_back(rows_.next_needed(block + tile_.kernel.tile.depth, sweep.end));
      return next;
    });
    last.pop_back();
    return last;
  }

  // Multiplies the sums of each row by the factor that its own threads give, past a barrier.
  Vals rescale(const Vals& sums, const Val& factor) {
    gpu_.when(rows_.leads_row(), [&] { tile_.shares.put(rows_.row(), tile_.number(0), factor); });
    gpu_.barrier();
    return products_.rescale(sums);
  }

  // Turns the block's scores into weights, updates `row`, and returns the share of the earlier keys. A thread touches
  // only its own places.
  Val weigh(const Val& block, const Val& floor, RowState& row) {
    const SharedMatrix& weights = tile_.weights;
    const Val greatest = rows_.fold_own_keys(row.maximum, [&](const Val& at, const Val& so_far) {
      const Val logits = rows_.entries(block, at);
      weights.put(rows_.row(), at, logits);
      return larger(fold_lanes(logits, larger), so_far);
    });
    const Val maximum = rows_.across_row(greatest, larger);
    const Val shift = AttentionProgram::shift(maximum);

    const Val sum = rows_.fold_own_keys(shift.constant(0), [&](const Val& at, const Val& so_far) {
      const Val logits = weights.get(rows_.row(), at, kKeysAtOnce);
      const Val terms = program_.term(logits - shift);
      weights.put(rows_.row(), at, select(logits < floor, 0, terms));
      return so_far + fold_lanes(terms, std::plus<>());
    });
    const Val earlier = program_.carry(row.total, row.maximum, shift);
    row = {maximum, earlier + rows_.across_row(sum, std::plus<>())};

    rows_.fold_own_keys(AttentionProgram::share(shift.constant(1), row.total), [&](const Val& at, const Val& inverse) {
      const Val terms = weights.get(rows_.row(), at, kKeysAtOnce);
      products_.put_weights(rows_.row(), at, rows_.map_points(block, at, [&](Point& point, int first) {
        return program_.weight(point, slice(terms, first, point.lanes()), inverse);
      }));
      return inverse;
    });
    return AttentionProgram::share(earlier, row.total);
  }

  const AttentionTile& tile_;
  AttentionProducts& products_;
  GpuBuilder& gpu_;
  const AttentionProgram& program_;
  EntryRows rows_;
};

}  // namespace

void emit_gpu_attention(GpuBuilder& gpu, const Frame& frame) {
  const AttentionProgram program(frame);
  const AttentionTile tile(gpu, frame, program);
  const auto products = make_products(tile);
  GpuAttention(tile, program, *products).emit();
}

}  // namespace sinter::codegen
