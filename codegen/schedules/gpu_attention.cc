// Attention on any GPU. A block's scores pass through shared memory, where they become weights. So the logits are
// emitted once, in a loop, however the products deal their results to the threads.
#include <functional>
#include <limits>

#include "codegen/schedules/attention_program.h"
#include "codegen/schedules/gpu_entry_rows.h"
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
      : tile_(tile),
        products_(products),
        gpu_(tile.gpu),
        program_(program),
        rows_(tile),
        shares_(gpu_, program_.type(), tile.layout.shares, 1) {}

  void emit() {
    const Vals last = program_.sweep_until_settled(tile_.origin, start(), [&](const Sweep& sweep, const Vals& before) {
      Vals state = take_keys(sweep, program_.floor(sweep, row_of(before).maximum, row_of(before).total));
      state.push_back(rows_.vote(any_lane(abs(join(sums_of(state))) == -kHidden)));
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
  static Vals state_of(const RowState& row, const Vals& sums) {
    Vals state = single_lanes(sums);
    state.insert(state.begin(), {row.maximum, row.total});
    return state;
  }
  static RowState row_of(const Vals& state) { return {state[0], state[1]}; }
  [[nodiscard]] Vals sums_of(const Vals& state) const { return products_.sums_in(std::span(state).subspan(2)); }
  [[nodiscard]] Vals start() const {
    return state_of({gpu_.constant(program_.type(), kHidden), gpu_.constant(program_.type(), 0)},
                    tile_.zeros(products_.rows().size(), products_.width()));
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
      Vals next = state_of(row, products_.mix(block, rescale(sums_of(state), old_share)));
      next.push_back(rows_.next_needed(block + tile_.kernel.tile.depth, sweep.end));
      return next;
    });
    last.pop_back();
    return last;
  }

  // Multiplies the sums of each row by the factor that its own threads give, past a barrier.
  Vals rescale(Vals sums, const Val& factor) {
    gpu_.when(rows_.leads_row(), [&] { shares_.put(rows_.row(), tile_.number(0), factor); });
    gpu_.barrier();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] = sums[i] * shares_.get(products_.rows()[i], tile_.number(0), 1);
    }
    return sums;
  }

  // Turns the block's scores into weights, updates `row`, and returns the share of the earlier keys. A thread touches
  // only its own places.
  Val weigh(const Val& block, const Val& floor, RowState& row) {
    const SharedMatrix& weights = tile_.weights;
    const Val greatest = rows_.fold_own_keys(row.maximum, [&](const Val& at, const Val& so_far) {
      return larger(fold_lanes(rows_.make_entries(block, at), larger), so_far);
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
      weights.put(rows_.row(), at, program_.weight(weights.get(rows_.row(), at, kKeysAtOnce), inverse));
      return inverse;
    });
    return AttentionProgram::share(earlier, row.total);
  }

  const AttentionTile& tile_;
  AttentionProducts& products_;
  GpuBuilder& gpu_;
  const AttentionProgram& program_;
  EntryRows rows_;
  SharedMatrix shares_;
};

}  // namespace

void emit_gpu_attention(GpuBuilder& gpu, const Frame& frame) {
  const AttentionProgram program(frame);
  const AttentionTile tile(gpu, frame, program);
  gpu.reserve_shared(tile.layout.bytes);
  const auto products = is_streamed(tile.kernel) ? make_streamed_products(tile) : make_tiled_products(tile);
  GpuAttention(tile, program, *products).emit();
}

}  // namespace sinter::codegen
