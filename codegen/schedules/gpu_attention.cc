// Attention on any GPU. A block's scores pass through shared memory, where they become weights. So the logits are
// emitted once, in a loop, however the products deal their results to the threads.
#include "codegen/schedules/gpu_attention.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "codegen/schedules/gpu_tile.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

// The keys that a thread turns from scores into weights at a time.
constexpr int kKeysAtOnce = 4;
// The vectors that it has in flight when it only checks the values.
constexpr int kCheckedAtOnce = 4;

/// Of one query, and the same in all the threads that share it.
struct RowState {
  Val maximum;
  Val total;
};

class GpuAttention {
 public:
  GpuAttention(const AttentionTile& tile, AttentionProducts& products)
      : tile_(tile),
        products_(products),
        gpu_(tile.gpu),
        frame_(tile.frame),
        program_(tile.program),
        keys_(tile.kernel.tile.depth),
        row_threads_(std::min({gpu_.target().subgroup_size, keys_ / kKeysAtOnce,
                               static_cast<int>(std::bit_floor<unsigned>(kAttentionThreads / tile.kernel.tile.rows))})),
        row_(gpu_.thread() / row_threads_ % tile.kernel.tile.rows),
        owns_row_(gpu_.thread() < tile.kernel.tile.rows * row_threads_),
        leads_row_(owns_row_ & (gpu_.thread() % row_threads_ == 0)),
        shares_(gpu_, program_.type(), tile.layout.shares, 1),
        along_keys_(tile.kernel.exprs, tile.kernel.tile.left),
        grid_origin_(frame_, along_keys_),
        matrix_(grid_origin_.at(Dim::kBatch, tile.origin.batch)),
        line_(matrix_.at_or_idle(Dim::kRow, tile.origin.row + frame_.index(row_), frame_.extent(Dim::kRow))) {
    line_.hoist({&program_.logit(), 1}, Dim::kReduced);
  }

  void emit() {
    const Vals last = program_.sweep_until_settled(tile_.origin, start(), [&](const Sweep& sweep, const Vals& before) {
      Vals state = take_keys(sweep, program_.floor(sweep, row_of(before).maximum, row_of(before).total));
      state.push_back(vote(any_lane(abs(join(sums_of(state))) == -kHidden)));
      return state;
    });
    const auto [maximum, total] = row_of(last);
    Vals sums = sums_of(last);
    if (program_.is_split()) {
      gpu_.when(leads_row_ & (tile_.origin.column == 0), [&] { program_.store_statistics(line_, maximum, total); });
    }
    if (!program_.zeroes_hidden_rows()) {
      sums = rescale(sums, select(total == 0, std::numeric_limits<double>::quiet_NaN(), total.constant(1)));
      gpu_.barrier();
    }
    products_.finish(sums);
  }

 private:
  // A state is a `RowState` and then the sums, lane by lane.
  static Vals state_of(const RowState& row, const Vals& sums) {
    Vals state{row.maximum, row.total};
    const Val all = join(sums);
    for (int i = 0; i < all.lanes(); ++i) state.push_back(lane(all, i));
    return state;
  }
  static RowState row_of(const Vals& state) { return {state[0], state[1]}; }
  [[nodiscard]] Vals sums_of(const Vals& state) const {
    Vals sums;
    for (auto first = state.begin() + 2; sums.size() < products_.rows().size(); first += products_.width()) {
      sums.push_back(join({first, first + products_.width()}));
    }
    return sums;
  }
  [[nodiscard]] Vals start() const {
    return state_of({gpu_.constant(program_.type(), kHidden), gpu_.constant(program_.type(), 0)},
                    tile_.zeros(products_.rows().size(), products_.width()));
  }

  Vals take_keys(const Sweep& sweep, const Val& floor) {
    Vals first = start();
    first.push_back(next_needed(sweep.begin, sweep.end));
    const auto goes_on = [&](const Vals& state) { return state.back() < sweep.end; };
    Vals last = repeat_while(first, goes_on, [&](const Vals& state) {
      const Val& block = state.back();
      products_.score(block);
      gpu_.barrier();
      RowState row = row_of(state);
      const Val old_share = weigh(block, floor, row);
      Vals next = state_of(row, products_.mix(block, rescale(sums_of(state), old_share)));
      next.push_back(next_needed(block + keys_, sweep.end));
      return next;
    });
    last.pop_back();
    return last;
  }

  // Multiplies the sums of each row by the factor that its own threads give, past a barrier.
  Vals rescale(Vals sums, const Val& factor) {
    gpu_.when(leads_row_, [&] { shares_.put(row_, tile_.number(0), factor); });
    gpu_.barrier();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] = sums[i] * shares_.get(products_.rows()[i], tile_.number(0), 1);
    }
    return sums;
  }

  // Folds this thread's share of a block's keys into `so_far`, if it `takes_part`.
  Val fold_keys(const Val& takes_part, const Val& so_far, const std::function<Val(const Val& at, const Val&)>& fold) {
    return gpu_.loop(gpu_.thread() % row_threads_ * kKeysAtOnce, select(takes_part, tile_.number(keys_), 0),
                     std::int64_t{row_threads_} * kKeysAtOnce, {so_far},
                     [&](const Val& at, const Vals& state) { return Vals{fold(at, state[0])}; })[0];
  }

  // Joins what `visit` makes of the points of `kKeysAtOnce` keys.
  Val map_points(const Val& key, const std::function<Val(Point& point, int first)>& visit) const {
    Vals pieces;
    for (int first = 0; first < kKeysAtOnce; first += line_.lanes()) {
      Point point = line_.at_or_idle(Dim::kReduced, key + first, frame_.extent(Dim::kReduced));
      pieces.push_back(broadcast(visit(point, first), line_.lanes()));
    }
    return join(pieces);
  }

  Val across(int threads, Val value, const std::function<Val(const Val&, const Val&)>& combine) {
    for (int mask = 1; mask < threads; mask *= 2) value = combine(value, gpu_.shuffle_xor(value, mask));
    return value;
  }

  // Turns the block's scores into weights, updates `row`, and returns the share of the earlier keys. A thread touches
  // only its own places.
  Val weigh(const Val& block, const Val& floor, RowState& row) {
    const SharedMatrix& weights = tile_.weights;
    const Val greatest = fold_keys(owns_row_, row.maximum, [&](const Val& at, const Val& so_far) {
      const Val scores = weights.get(row_, at, kKeysAtOnce);
      const Val logits = map_points(block + frame_.index(at), [&](Point& point, int first) {
        return program_.logit_of(point, slice(scores, first, point.lanes()));
      });
      weights.put(row_, at, logits);
      return larger(fold_lanes(logits, larger), so_far);
    });
    const Val maximum = across(row_threads_, greatest, larger);
    const Val shift = AttentionProgram::shift(maximum);

    const Val sum = fold_keys(owns_row_, shift.constant(0), [&](const Val& at, const Val& so_far) {
      const Val logits = weights.get(row_, at, kKeysAtOnce);
      const Val terms = program_.term(logits - shift);
      weights.put(row_, at, select(logits < floor, 0, terms));
      return so_far + fold_lanes(terms, std::plus<>());
    });
    const Val earlier = program_.carry(row.total, row.maximum, shift);
    row = {maximum, earlier + across(row_threads_, sum, std::plus<>())};

    fold_keys(owns_row_, AttentionProgram::share(shift.constant(1), row.total), [&](const Val& at, const Val& inverse) {
      weights.put(row_, at, program_.weight(weights.get(row_, at, kKeysAtOnce), inverse));
      return inverse;
    });
    return AttentionProgram::share(earlier, row.total);
  }

  // Whether `condition` holds in any thread of the workgroup.
  Val vote(const Val& condition) {
    const int subgroup = gpu_.target().subgroup_size;
    const Val own = across(subgroup, convert(condition, Type::kU32), std::bit_or<>());
    const SharedMatrix votes(gpu_, Type::kU32, tile_.layout.votes, 0);
    gpu_.when(gpu_.thread() % subgroup == 0, [&] { votes.put(tile_.number(0), gpu_.thread() / subgroup, own); });
    gpu_.barrier();
    const Val all = votes.get(tile_.number(0), tile_.number(0), kAttentionThreads / subgroup);
    gpu_.barrier();
    return fold_lanes(all, std::bit_or<>()) != 0;
  }

  // The first block from this one on that cannot be skipped, or one from `end` on.
  Val next_needed(const Val& block, const Val& end) {
    if (!program_.has_mask()) return block;
    const auto goes_on = [&](const Vals& state) { return state[0] < state[1]; };
    return repeat_while({block, end}, goes_on, [&](const Vals& state) {
      const Val is_needed = vote(needs(state[0]));
      return Vals{select(is_needed, state[0], state[0] + keys_), select(is_needed, state[0], end)};
    })[0];
  }

  // Whether this thread finds a reason to take the block. A weight of 0 makes a NaN of a value that is not finite, so
  // such a value is a reason too, though only a thread that sees no key looks for one.
  Val needs(const Val& block) {
    const Val seen =
        fold_keys(gpu_.constant(Type::kBool, 1), gpu_.constant(Type::kBool, 0), [&](const Val& at, const Val& so_far) {
          return so_far | any_lane(map_points(block + frame_.index(at),
                                              [&](Point& point, int) { return program_.is_visible(point); }));
        });
    const TileOperand values(frame_, tile_.origin, TileOperand::Side::kRight);
    const int turns = TileVector::turns(frame_, values);
    const int at_once = std::min(turns, kCheckedAtOnce);
    const auto check = [&](const Val& turn, Vals found) {
      for (int i = 0; i < at_once; ++i) {
        TileVector(gpu_, frame_, values, turn + i).visit(frame_, values, block, [&](Point& point, const Val& inside) {
          const Val value = point[values.value];
          found[0] = found[0] | (inside & any_lane(is_nan(value) | (abs(value) == -kHidden)));
        });
      }
      return found;
    };
    return gpu_.loop(tile_.number(0), select(seen, 0, tile_.number(turns)), at_once, {seen}, check)[0];
  }

  const AttentionTile& tile_;
  AttentionProducts& products_;
  GpuBuilder& gpu_;
  const Frame& frame_;
  const AttentionProgram& program_;
  int keys_;  // Of a block.
  // Neighbours in a subgroup share a row. Threads that are left over repeat one, and write nothing.
  int row_threads_;
  Val row_;
  Val owns_row_;
  Val leads_row_;
  SharedMatrix shares_;
  LaneAnalysis along_keys_;
  Point grid_origin_;
  Point matrix_;
  Point line_;
};

}  // namespace

void emit_gpu_attention(GpuBuilder& gpu, const Frame& frame) {
  const AttentionTile tile(gpu, frame);
  gpu.reserve_shared(tile.layout.bytes);
  const auto products = is_streamed(tile.kernel) ? make_streamed_products(tile) : make_tiled_products(tile);
  GpuAttention(tile, *products).emit();
}

}  // namespace sinter::codegen
