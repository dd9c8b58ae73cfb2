#include "codegen/schedules/hopper/block_pipeline.h"

namespace sinter::codegen {
namespace {

// The first from `low` to `high` for which `holds` does, or else `high`.
Val bisect(const Val& low, const Val& high, const std::function<Val(const Val&)>& holds) {
  const auto is_open = [](const Vals& ends) { return ends[0] < ends[1]; };
  return repeat_while({low, high}, is_open, [&](const Vals& ends) {
    const Val middle = (ends[0] + ends[1]) / 2;
    const Val is_past = holds(middle);
    return Vals{select(is_past, ends[0], middle + 1), select(is_past, middle, ends[1])};
  })[0];
}

Vals followed_by(Vals first, const Vals& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

int stage_bytes(const KernelDescription& kernel, const BoxedTile& of_each_score) {
  return static_cast<int>(kernel.scores().size()) * of_each_score.bytes();
}

}  // namespace

BlockPipeline::BlockPipeline(CudaBuilder& gpu, const Frame& frame)
    : gpu_(gpu),
      hopper_(gpu),
      frame_(frame),
      kernel_(frame.kernel()),
      scores_(kernel_.scores()),
      product_(kernel_.exprs[kernel_.product()]),
      warps_(kernel_.pipeline.consumers * kWarpgroupWarps),
      has_one_block_(kernel_.pipeline.sweeps.is(0)),
      overlaps_(attention_registers(kernel_, true) <= data_registers(kernel_.pipeline.consumers)),
      takes_turns_(kernel_.pipeline.consumers > 1 && !has_one_block_),
      queries_(left_box(kernel_.score_tile)),
      keys_(right_box(kernel_.score_tile, Dim::kInner)),
      values_(right_box(kernel_.tile)),
      first_key_(kernel_.score_tile.stages * stage_bytes(kernel_, queries_)),
      first_value_(first_key_ + (kernel_.tile.stages * stage_bytes(kernel_, keys_))),
      buffer_bytes_(epilogue_warp_bytes(kernel_, kernel_.tile.columns)),
      buffers_(first_value_ + (kernel_.tile.stages * values_.bytes())),
      barriers_(buffers_ + (warps_ * buffer_bytes_)),
      key_ring_(hopper_, {first_key_, kernel_.tile.stages, stage_bytes(kernel_, keys_), warps_}, barriers_after(0)),
      value_ring_(hopper_, {first_value_, kernel_.tile.stages, values_.bytes(), warps_}, barriers_after(1)),
      query_ring_(hopper_, {0, kernel_.score_tile.stages, stage_bytes(kernel_, queries_), warps_}, barriers_after(2)),
      groups_(word(frame.size(kernel_.groups))),
      careful_(has_one_block_ ? groups_.constant(0) : word(frame.size(kernel_.pipeline.sweeps)) - 1),
      repeats_(kernel_.has(ExprKind::kSoftmax) ? careful_ : groups_.constant(0)) {}

void BlockPipeline::emit(const Vals& state, const Consume& consume) {
  gpu_.reserve_shared(barriers_after(2) + (kernel_.score_tile.stages * kStageBarrierBytes));
  start_pipeline(hopper_, kernel_, {&query_ring_, &key_ring_, &value_ring_});
  const Val tiles = TileOrigin::count(frame_);
  const Val rounds = tiles / groups_;
  Val sweeps = select(tile_of(rounds) < tiles, rounds + 1, rounds) << repeats_;
  if (!has_one_block_) sweeps = hopper_.uniform(select(is_wanted(), sweeps, 0));
  split_roles(
      hopper_, kernel_, [&] { produce(sweeps); }, [&](const Val& warp) { consume_all(warp, sweeps, state, consume); });
}

int BlockPipeline::barriers_after(int rings) const {
  return barriers_ + (rings * kernel_.tile.stages * kStageBarrierBytes);
}

// Whether this is the first launch, or a warp of that one has reported a sum that is not finite.
Val BlockPipeline::is_wanted() const {
  const Val end = careful_ * groups_ * (warps_ / kWarpgroupWarps);
  const Vals seen = gpu_.loop(gpu_.thread(), end, kernel_.threads.threads(), {careful_ ^ 1},
                              [&](const Val& group, const Vals& before) {
                                const Val reports = gpu_.load(report(group * kWarpgroupWarps), kWarpgroupWarps, {});
                                return Vals{before[0] | fold_lanes(reports, std::bit_or<>())};
                              });
  return hopper_.in_any_thread(seen[0] != 0);
}

// The workgroups take the tiles of odd rounds in reverse, which evens out tiles that a causal mask makes unequal.
Val BlockPipeline::tile_of(const Val& round) const {
  return (round * groups_) + select((round & 1) != 0, groups_ - 1 - gpu_.workgroup(), gpu_.workgroup());
}

// A matrix starts at the end that a causal mask gives the most work: its last rows, or in a chain whose rows are the
// keys its first. That tile is the one that skips nothing.
BlockPipeline::Sweep BlockPipeline::sweep_of(const Val& number) const {
  const int rows = kernel_.tile.rows;
  const int depth = kernel_.tile.depth;
  const Val blocks = word(ceil_divide(frame_.extent(Dim::kReduced), depth));
  Sweep sweep{TileOrigin(frame_, tile_of(number >> repeats_)), blocks.constant(0), blocks, (number & repeats_) != 0,
              (number & repeats_) == repeats_};
  const Val may_skip = (sweep.origin.row != 0) & (careful_ == 0);
  const Val last_row = (frame_.extent(Dim::kRow) - 1) / rows * rows;
  const Val mirrored = last_row - sweep.origin.row;
  if (kernel_.has(ExprKind::kSoftmax)) {
    sweep.origin.row = mirrored;
  } else {
    const MaskBounds at_end(frame_, sweep.origin.batch, {last_row, last_row + (rows - 1)});
    sweep.origin.row = select(at_end.hides({sweep.first, sweep.first + (depth - 1)}), sweep.origin.row, mirrored);
  }
  const MaskBounds bounds(frame_, sweep.origin.batch, {sweep.origin.row, sweep.origin.row + (rows - 1)});
  if (has_one_block_ || bounds.masks().empty()) return sweep;
  const auto hides = [&](const Val& first, const Val& end) { return bounds.hides({first * depth, (end * depth) - 1}); };
  sweep.end = bisect(select(may_skip, 1, blocks), blocks, [&](const Val& end) { return hides(end, blocks); });
  sweep.first = bisect(sweep.first, select(may_skip & hides(sweep.first, sweep.first + 1), sweep.end - 1, 0),
                       [&](const Val& block) { return ~hides(block.constant(0), block + 1); });
  return sweep;
}

// The copies come in the order in which they are needed: each block's keys, and then the values of the one before.
void BlockPipeline::produce(const Val& sweeps) const {
  const Val zero = sweeps.constant(0);
  const auto count = static_cast<int>(scores_.size());
  gpu_.loop(zero, sweeps, 1, {zero}, [&](const Val& number, const Vals& steps) {
    const Sweep sweep = sweep_of(number);
    std::vector<BulkMatrix> operands;
    operands.reserve(2 * scores_.size());
    for (int map = 0; map < 2 * count; ++map) {
      const ExprId operand = kernel_.exprs[scores_[map / 2]].operands[map % 2];
      operands.emplace_back(hopper_, frame_, sweep.origin.batch, operand, map, map % 2 == 0 ? queries_ : keys_);
    }
    const BulkMatrix values(hopper_, frame_, sweep.origin.batch, product_.operands[1], 2 * count, values_);
    const auto copy_side = [&](int side, const Val& outer, const BulkRing::Filling& to) {
      const int bytes = (side == 0 ? queries_ : keys_).bytes();
      for (int i = 0; i < count; ++i) operands[(2 * i) + side].copy(outer, zero, {to.offset + (i * bytes), to.barrier});
    };
    const auto step = [&](const Val& block) { return steps[0] + block - sweep.first; };
    const auto copy_keys = [&](const Val& block) {
      copy_side(1, block * kernel_.tile.depth, key_ring_.claim(step(block)));
    };
    copy_keys(sweep.first);
    copy_side(0, sweep.origin.row, query_ring_.claim(number));
    gpu_.loop(sweep.first, sweep.end, 1, [&](const Val& block) {
      gpu_.when(block + 1 < sweep.end, [&] { copy_keys(block + 1); });
      values.copy(zero, block * kernel_.tile.depth, value_ring_.claim(step(block)));
    });
    return Vals{step(sweep.end)};
  });
}

Vals BlockPipeline::start_scores(const Val& queries, const Val& keys) const {
  Vals all(scores_.size());
  hopper_.begin_products();
  for (int i = 0; i < std::ssize(all); ++i) {
    const DType dtype = kernel_.exprs[before_widening(kernel_, kernel_.exprs[scores_[i]].operands[0])].dtype;
    for (int depth = 0; depth < queries_.depth; depth += kStep) {
      SwizzledMatrix left = matrix_at(queries_, queries, 0, depth);
      SwizzledMatrix right = matrix_at(keys_, keys, 0, depth);
      left.further += i * queries_.bytes();
      right.further += i * keys_.bytes();
      all[i] = hopper_.multiply(dtype, keys_.size, left, right, all[i]);
    }
  }
  hopper_.commit_products();
  return all;
}

Val BlockPipeline::start_sums(const Val& weights, const Val& values, Val sums) const {
  hopper_.begin_products();
  for (int depth = 0; depth < values_.depth; depth += kStep) {
    sums = hopper_.multiply(product_.dtype, slice(weights, depth / 4, 4), matrix_at(values_, values, 0, depth), sums);
  }
  hopper_.commit_products();
  return sums;
}

Val BlockPipeline::sum_blocks(const Turn& turn, Vals& state, const Weigh& weigh) const {
  const Sweep& sweep = turn.sweep;
  const Val queries = query_ring_.await(turn.number) + (turn.group * block_bytes(queries_));
  const auto step_of = [&](const Val& block) { return turn.step + block - sweep.first; };
  const auto in_turn = [&](const std::function<void()>& start_products) {
    if (takes_turns_) await_turn(hopper_, turn.group);
    start_products();
    if (takes_turns_) pass_turn(hopper_, turn.group);
  };
  Vals scores;
  const auto weigh_block = [&](const Val& block, int pending, const Vals& before) {
    const auto finished = [&] {
      hopper_.wait_for_products(pending);
      key_ring_.release(step_of(block));
      query_ring_.release(turn.number, block + 1 == sweep.end);
      for (Val& each : scores) each = hopper_.pin(each);
      return scores;
    };
    return weigh(frame_.index(block * kernel_.tile.depth), finished, before);
  };

  const Val first_keys = key_ring_.await(turn.step);
  in_turn([&] { scores = start_scores(queries, first_keys); });
  const Weighed first = weigh_block(sweep.first, 0, state);
  const Val zeros = broadcast(gpu_.constant(Type::kF32, 0), values_.size / 2);
  Vals all = followed_by({zeros, turn.entries.pack(first.weights)}, first.state);
  if (!has_one_block_) {
    all = gpu_.loop(sweep.first + 1, sweep.end, 1, all, [&](const Val& block, const Vals& before) {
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
      Weighed next = weigh_block(block, overlaps_ ? 1 : 0, {before.begin() + 2, before.end()});
      if (overlaps_) {
        next.weights = hopper_.pin(next.weights);
        finish_values();
        next.weights = hopper_.pin(next.weights);
      }
      if (next.shrinkage.defined()) sums = scale_rows(sums, next.shrinkage);
      return followed_by({sums, turn.entries.pack(next.weights)}, next.state);
    });
  }
  state.assign(all.begin() + 2, all.end());
  const Val last = step_of(sweep.end - 1);
  const Val weights = hopper_.pin(all[1]);
  const Val earlier = hopper_.pin(all[0]);
  const Val sums = start_sums(weights, value_ring_.await(last), earlier);
  hopper_.wait_for_products(0);
  value_ring_.release(last);
  return hopper_.pin(sums);
}

void BlockPipeline::consume_all(const Val& warp, const Val& sweeps, const Vals& state, const Consume& consume) const {
  const Val group = warp / kWarpgroupWarps;
  const Val zero = sweeps.constant(0);
  if (takes_turns_) gpu_.when(group == 1, [&] { pass_turn(hopper_, group); });
  // The step comes first, and then a sum that is a NaN if any was not finite.
  const Vals first = followed_by({zero, gpu_.constant(Type::kF32, 0)}, state);
  const Vals last = gpu_.loop(zero, sweeps, 1, first, [&](const Val& number, const Vals& before) {
    const Sweep sweep = sweep_of(number);
    TileOrigin origin = sweep.origin;
    const Val first_row = origin.row + frame_.index(group * kBlockRows);
    const MaskBounds bounds(frame_, origin.batch, {first_row, first_row + (kBlockRows - 1)});
    origin.row = origin.row + frame_.index(warp * kWarpRows);
    const BlockEntries entries(gpu_, frame_, origin, bounds);
    const Turn turn{origin, sweep, entries, (warp * buffer_bytes_) + buffers_, group, number, before[0]};
    const Vals after = consume(turn, {before.begin() + 2, before.end()});
    return followed_by({before[0] + sweep.end - sweep.first, before[1] + after[0]}, {after.begin() + 1, after.end()});
  });
  if (takes_turns_) gpu_.when(group == 0, [&] { await_turn(hopper_, group); });
  if (has_one_block_) return;
  Val is_spoiled = convert(is_nan(last[1]), Type::kU32);
  for (int mask = 1; mask < kWarpSize; mask *= 2) is_spoiled = is_spoiled | gpu_.shuffle_xor(is_spoiled, mask);
  gpu_.store(report((gpu_.workgroup() * warps_) + warp), is_spoiled,
             (careful_ == 0) & (gpu_.thread() % kWarpSize == 0));
}

}  // namespace sinter::codegen
