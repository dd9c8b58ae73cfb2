// Attention in f16 or bf16 on Hopper, fed by the copy engine.
//
// A workgroup takes tile after tile of queries. Each consumer keeps the sums of 64 of them in registers, and goes
// through the keys a block at a time. It turns a block's scores into weights while the tensor cores work for the other
// consumer, and if its registers allow, on its own last block. Rows are scaled by their greatest logit so far, and
// divided by their totals at the end.
//
// That can go wrong in ways that all leave some sum not finite: an unscaled sum may overflow, and a value that is not
// finite must spoil the rows that give it a weight of 0, even in blocks that a mask hides and that are skipped. So the
// last tile of each matrix skips nothing, and every warp reports such sums. If there were any, a second launch does the
// work again, skipping nothing, in two sweeps, of which the second knows each row's total.
#include <limits>
#include <numbers>
#include <vector>

#include "codegen/schedules/block_softmax.h"
#include "codegen/schedules/bulk_ring.h"
#include "codegen/schedules/mask_bounds.h"
#include "codegen/schedules/schedules.h"
#include "codegen/schedules/staged_tile.h"
#include "codegen/schedules/warp_epilogue.h"

namespace sinter::codegen {
namespace {

/// One sweep of a tile over the blocks of keys from `first` to before `end`, of which there is at least one.
struct Sweep {
  TileOrigin origin;
  Val first;
  Val end;
  /// Whether it is the tile's second, and whether it is its last.
  Val is_repeat;
  Val is_last;
};

class PipelinedAttention {
 public:
  PipelinedAttention(CudaBuilder& gpu, const Frame& frame)
      : gpu_(gpu),
        hopper_(gpu),
        frame_(frame),
        kernel_(frame.kernel()),
        score_(kernel_.exprs[kernel_.find(ExprKind::kScore)]),
        product_(kernel_.exprs[kernel_.product()]),
        warps_(kernel_.pipeline.consumers * kWarpgroupWarps),
        has_one_block_(kernel_.pipeline.sweeps.is(0)),
        overlaps_(attention_registers(kernel_.tile, true) <= data_registers(kernel_.pipeline.consumers)),
        takes_turns_(kernel_.pipeline.consumers > 1 && !has_one_block_),
        queries_(left_box(kernel_.score_tile)),
        keys_(right_box(kernel_.score_tile, Dim::kInner)),
        values_(right_box(kernel_.tile)),
        first_key_(kernel_.score_tile.stages * queries_.bytes()),
        first_value_(first_key_ + (kernel_.tile.stages * keys_.bytes())),
        buffer_bytes_(epilogue_warp_bytes(kernel_, kernel_.tile.columns)),
        buffers_(first_value_ + (kernel_.tile.stages * values_.bytes())),
        barriers_(buffers_ + (warps_ * buffer_bytes_)),
        key_ring_(hopper_, {first_key_, kernel_.tile.stages, keys_.bytes(), warps_}, barriers_after(0)),
        value_ring_(hopper_, {first_value_, kernel_.tile.stages, values_.bytes(), warps_}, barriers_after(1)),
        query_ring_(hopper_, {0, kernel_.score_tile.stages, queries_.bytes(), warps_}, barriers_after(2)),
        groups_(word(frame.size(kernel_.groups))),
        careful_(has_one_block_ ? groups_.constant(0) : word(frame.size(kernel_.pipeline.sweeps)) - 1) {}

  void emit() {
    gpu_.reserve_shared(barriers_after(2) + (kernel_.score_tile.stages * kStageBarrierBytes));
    start_pipeline(hopper_, kernel_, {&query_ring_, &key_ring_, &value_ring_});
    const Val tiles = TileOrigin::count(frame_);
    const Val rounds = tiles / groups_;
    Val sweeps = select(tile_of(rounds) < tiles, rounds + 1, rounds) << careful_;
    if (!has_one_block_) sweeps = hopper_.uniform(select(is_wanted(), sweeps, 0));
    split_roles(hopper_, kernel_, [&] { produce(sweeps); }, [&](const Val& warp) { consume(warp, sweeps); });
  }

 private:
  static Val word(const Val& index) { return convert(index, Type::kU32); }
  [[nodiscard]] int barriers_after(int rings) const {
    return barriers_ + (rings * kernel_.tile.stages * kStageBarrierBytes);
  }
  [[nodiscard]] Elements report(const Val& warp) const { return {frame_.buffer(kernel_.buffer_count - 1), warp}; }

  // Whether this is the first launch, or a warp of that one has reported a sum that is not finite.
  [[nodiscard]] Val is_wanted() const {
    const Val end = careful_ * groups_ * (warps_ / kWarpgroupWarps);
    const Vals seen = gpu_.loop(gpu_.thread(), end, kernel_.threads.threads(), {careful_ ^ 1},
                                [&](const Val& group, const Vals& before) {
                                  const Val reports = gpu_.load(report(group * kWarpgroupWarps), kWarpgroupWarps, {});
                                  return Vals{before[0] | fold_lanes(reports, std::bit_or<>())};
                                });
    return hopper_.in_any_thread(seen[0] != 0);
  }

  // The workgroups take the tiles of odd rounds in reverse, which evens out tiles that a causal mask makes unequal.
  [[nodiscard]] Val tile_of(const Val& round) const {
    return (round * groups_) + select((round & 1) != 0, groups_ - 1 - gpu_.workgroup(), gpu_.workgroup());
  }

  // The first from `low` to `high` for which `holds` does, or else `high`.
  static Val bisect(const Val& low, const Val& high, const std::function<Val(const Val&)>& holds) {
    const auto is_open = [](const Vals& ends) { return ends[0] < ends[1]; };
    return repeat_while({low, high}, is_open, [&](const Vals& ends) {
      const Val middle = (ends[0] + ends[1]) / 2;
      const Val is_past = holds(middle);
      return Vals{select(is_past, ends[0], middle + 1), select(is_past, middle, ends[1])};
    })[0];
  }

  // A matrix's last rows come first, since a causal mask gives them the most work.
  [[nodiscard]] Sweep sweep_of(const Val& number) const {
    const int rows = kernel_.tile.rows;
    const Val blocks = word(ceil_divide(frame_.extent(Dim::kReduced), kernel_.tile.depth));
    Sweep sweep{TileOrigin(frame_, tile_of(number >> careful_)), blocks.constant(0), blocks, (number & careful_) != 0,
                (number & careful_) == careful_};
    const Val may_skip = (sweep.origin.row != 0) & (careful_ == 0);
    sweep.origin.row = ((frame_.extent(Dim::kRow) - 1) / rows * rows) - sweep.origin.row;
    const MaskBounds bounds(frame_, sweep.origin.batch, {sweep.origin.row, sweep.origin.row + (rows - 1)});
    if (has_one_block_ || bounds.masks().empty()) return sweep;
    const auto hides = [&](const Val& first, const Val& end) {
      return bounds.hides({first * kernel_.tile.depth, (end * kernel_.tile.depth) - 1});
    };
    sweep.end = bisect(select(may_skip, 1, blocks), blocks, [&](const Val& end) { return hides(end, blocks); });
    sweep.first = bisect(sweep.first, select(may_skip & hides(sweep.first, sweep.first + 1), sweep.end - 1, 0),
                         [&](const Val& block) { return ~hides(block.constant(0), block + 1); });
    return sweep;
  }

  // The copies come in the order in which they are needed: each block's keys, and then the values of the one before.
  void produce(const Val& sweeps) {
    const Val zero = sweeps.constant(0);
    gpu_.loop(zero, sweeps, 1, {zero}, [&](const Val& number, const Vals& steps) {
      const Sweep sweep = sweep_of(number);
      const BulkMatrix queries(hopper_, frame_, sweep.origin.batch, score_.operands[0], 0, queries_);
      const BulkMatrix keys(hopper_, frame_, sweep.origin.batch, score_.operands[1], 1, keys_);
      const BulkMatrix values(hopper_, frame_, sweep.origin.batch, product_.operands[1], 2, values_);
      const auto step = [&](const Val& block) { return steps[0] + block - sweep.first; };
      const auto copy_keys = [&](const Val& block) {
        keys.copy(block * kernel_.tile.depth, zero, key_ring_.claim(step(block)));
      };
      copy_keys(sweep.first);
      queries.copy(sweep.origin.row, zero, query_ring_.claim(number));
      gpu_.loop(sweep.first, sweep.end, 1, [&](const Val& block) {
        gpu_.when(block + 1 < sweep.end, [&] { copy_keys(block + 1); });
        values.copy(zero, block * kernel_.tile.depth, value_ring_.claim(step(block)));
      });
      return Vals{step(sweep.end)};
    });
  }

  [[nodiscard]] Val start_scores(const Val& queries, const Val& keys) const {
    const DType dtype = kernel_.exprs[before_widening(kernel_, score_.operands[0])].dtype;
    Val scores;
    hopper_.begin_products();
    for (int depth = 0; depth < queries_.depth; depth += kStep) {
      scores = hopper_.multiply(dtype, keys_.size, matrix_at(queries_, queries, 0, depth),
                                matrix_at(keys_, keys, 0, depth), scores);
    }
    hopper_.commit_products();
    return scores;
  }

  [[nodiscard]] Val start_sums(const Val& weights, const Val& values, Val sums) const {
    hopper_.begin_products();
    for (int depth = 0; depth < values_.depth; depth += kStep) {
      sums = hopper_.multiply(product_.dtype, slice(weights, depth / 4, 4), matrix_at(values_, values, 0, depth), sums);
    }
    hopper_.commit_products();
    return sums;
  }

  // The sums of a sweep, before they are divided by the totals that `rows` is left with. `step` is its first.
  Val attend(const Val& group, const Val& number, const Sweep& sweep, const Val& step, const BlockSoftmax& softmax,
             BlockSoftmax::Rows& rows) const {
    const Val queries = query_ring_.await(number) + (group * block_bytes(queries_));
    const auto step_of = [&](const Val& block) { return step + block - sweep.first; };
    const auto in_turn = [&](const std::function<void()>& start_products) {
      if (takes_turns_) await_turn(hopper_, group);
      start_products();
      if (takes_turns_) pass_turn(hopper_, group);
    };
    const auto weigh = [&](const Val& block, const Val& scores, BlockSoftmax::Rows& so_far) {
      key_ring_.release(step_of(block));
      query_ring_.release(number, block + 1 == sweep.end);
      return softmax.weigh(hopper_.pin(scores), frame_.index(block * kernel_.tile.depth), so_far);
    };

    Val scores;
    const Val first_keys = key_ring_.await(step);
    in_turn([&] { scores = start_scores(queries, first_keys); });
    hopper_.wait_for_products(0);
    Val first_weights = weigh(sweep.first, scores, rows).weights;
    if (has_one_block_) first_weights = softmax.normalize(first_weights, rows);
    Vals state{broadcast(gpu_.constant(Type::kF32, 0), values_.size / 2), softmax.pack(first_weights), rows.maxima,
               rows.totals};
    if (!has_one_block_) {
      state = gpu_.loop(sweep.first + 1, sweep.end, 1, state, [&](const Val& block, const Vals& before) {
        Val sums = hopper_.pin(before[0]);
        const Val weights = hopper_.pin(before[1]);
        const Val keys = key_ring_.await(step_of(block));
        const auto add_values = [&] { sums = start_sums(weights, value_ring_.await(step_of(block - 1)), sums); };
        const auto finish_values = [&] {
          hopper_.wait_for_products(0);
          value_ring_.release(step_of(block - 1));
          sums = hopper_.pin(sums);
        };
        in_turn([&] {
          if (!overlaps_) {
            add_values();
            finish_values();
          }
          scores = start_scores(queries, keys);
          if (overlaps_) add_values();
        });
        hopper_.wait_for_products(overlaps_ ? 1 : 0);
        BlockSoftmax::Rows so_far{before[2], before[3]};
        BlockSoftmax::Weighed next = weigh(block, scores, so_far);
        if (overlaps_) {
          next.weights = hopper_.pin(next.weights);
          finish_values();
          next.weights = hopper_.pin(next.weights);
        }
        return Vals{BlockSoftmax::scale_rows(sums, next.shrinkage), softmax.pack(next.weights), so_far.maxima,
                    so_far.totals};
      });
    }
    rows = {state[2], state[3]};
    const Val last = step_of(sweep.end - 1);
    const Val weights = hopper_.pin(state[1]);
    const Val earlier = hopper_.pin(state[0]);
    const Val sums = start_sums(weights, value_ring_.await(last), earlier);
    hopper_.wait_for_products(0);
    value_ring_.release(last);
    return hopper_.pin(sums);
  }

  void consume(const Val& warp, const Val& sweeps) {
    const Val group = warp / kWarpgroupWarps;
    const Val zero = sweeps.constant(0);
    const Val none = gpu_.constant(Type::kF32, 0);
    if (takes_turns_) gpu_.when(group == 1, [&] { pass_turn(hopper_, group); });
    // The state is the step, what a second sweep starts its maxima at, and a sum that is a NaN if any was not finite.
    const Vals last =
        gpu_.loop(zero, sweeps, 1, {zero, broadcast(none, 2), none}, [&](const Val& number, const Vals& before) {
          const Sweep sweep = sweep_of(number);
          TileOrigin origin = sweep.origin;
          const Val first_row = origin.row + frame_.index(group * kBlockRows);
          const MaskBounds bounds(frame_, origin.batch, {first_row, first_row + (kBlockRows - 1)});
          origin.row = origin.row + frame_.index(warp * kWarpRows);
          const BlockSoftmax softmax(gpu_, frame_, origin, bounds);
          BlockSoftmax::Rows rows{select(sweep.is_repeat, before[1], BlockSoftmax::kHidden), broadcast(none, 2)};
          Val sums = attend(group, number, sweep, before[0], softmax, rows);

          const Val totals = softmax.whole_totals(rows);
          const Val taint = before[2] + fold_lanes(sums * 0, std::plus<>());
          sums = BlockSoftmax::scale_rows(sums, softmax.final_factors(totals, has_one_block_));
          gpu_.when(sweep.is_last, [&] {
            WarpEpilogue(hopper_, frame_, origin, 1, (warp * buffer_bytes_) + buffers_).finish({sums});
          });
          return Vals{before[0] + sweep.end - sweep.first, BlockSoftmax::above_totals(rows.maxima, totals), taint};
        });
    if (takes_turns_) gpu_.when(group == 0, [&] { await_turn(hopper_, group); });
    if (has_one_block_) return;
    Val is_spoiled = convert(is_nan(last[2]), Type::kU32);
    for (int mask = 1; mask < kWarpSize; mask *= 2) is_spoiled = is_spoiled | gpu_.shuffle_xor(is_spoiled, mask);
    gpu_.store(report((gpu_.workgroup() * warps_) + warp), is_spoiled,
               (careful_ == 0) & (gpu_.thread() % kWarpSize == 0));
  }

  CudaBuilder& gpu_;
  Hopper hopper_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const Expr& score_;
  const Expr& product_;
  int warps_;  // That consume.
  bool has_one_block_;
  bool overlaps_;
  bool takes_turns_;
  BoxedTile queries_;
  BoxedTile keys_;
  BoxedTile values_;
  // Offsets in shared memory.
  int first_key_;
  int first_value_;
  int buffer_bytes_;  // Of each warp.
  int buffers_;
  int barriers_;
  BulkRing key_ring_;
  BulkRing value_ring_;
  BulkRing query_ring_;
  Val groups_;
  Val careful_;  // 1 in the second launch, and 0 in the first.
};

}  // namespace

void emit_pipelined_attention(CudaBuilder& gpu, const Frame& frame) { PipelinedAttention(gpu, frame).emit(); }

}  // namespace sinter::codegen
