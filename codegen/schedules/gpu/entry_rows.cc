#include "codegen/schedules/gpu/entry_rows.h"

#include <algorithm>
#include <bit>

#include "codegen/schedules/gpu/tile.h"

namespace sinter::codegen {
namespace {

// The vectors that a thread has in flight when it only checks the values.
constexpr int kCheckedAtOnce = 4;

}  // namespace

EntryRows::EntryRows(const AttentionTile& tile)
    : tile_(tile),
      gpu_(tile.gpu),
      frame_(tile.frame),
      keys_(tile.kernel.tile.depth),
      row_threads_(std::min({gpu_.target().subgroup_size, keys_ / kKeysAtOnce,
                             static_cast<int>(std::bit_floor<unsigned>(kAttentionThreads / tile.kernel.tile.rows))})),
      row_(gpu_.thread() / row_threads_ % tile.kernel.tile.rows),
      owns_row_(gpu_.thread() < tile.kernel.tile.rows * row_threads_),
      leads_row_(owns_row_ & (gpu_.thread() % row_threads_ == 0)),
      along_keys_(tile.kernel.exprs, tile.kernel.tile.left),
      grid_origin_(frame_, along_keys_),
      matrix_(grid_origin_.at(Dim::kBatch, tile.origin.batch)),
      line_(matrix_.at_or_idle(Dim::kRow, tile.origin.row + frame_.index(row_), frame_.extent(Dim::kRow))) {
  line_.hoist({&tile.program.entry(), 1}, Dim::kReduced);
}

Val EntryRows::entries(const Val& block, const Val& at) const {
  Vals scores(tile_.kernel.scores().size());
  for (int i = 0; i < std::ssize(scores); ++i) scores[i] = tile_.scores(i).get(row_, at, kKeysAtOnce);
  return map_points(block, at, [&](Point& point, int first) {
    Vals here;
    for (const Val& score : scores) here.push_back(slice(score, first, point.lanes()));
    return tile_.program.entry_of(point, here);
  });
}

Val EntryRows::fold_keys(const Val& takes_part, const Val& so_far,
                         const std::function<Val(const Val& at, const Val&)>& fold) {
  return gpu_.loop(gpu_.thread() % row_threads_ * kKeysAtOnce, select(takes_part, tile_.number(keys_), 0),
                   std::int64_t{row_threads_} * kKeysAtOnce, {so_far},
                   [&](const Val& at, const Vals& state) { return Vals{fold(at, state[0])}; })[0];
}

Val EntryRows::map_points(const Val& block, const Val& at,
                          const std::function<Val(Point& point, int first)>& visit) const {
  const Val key = block + frame_.index(at);
  Vals pieces;
  for (int first = 0; first < kKeysAtOnce; first += line_.lanes()) {
    Point point = line_.at_or_idle(Dim::kReduced, key + first, frame_.extent(Dim::kReduced));
    pieces.push_back(broadcast(visit(point, first), line_.lanes()));
  }
  return join(pieces);
}

Val EntryRows::across(int threads, Val value, const std::function<Val(const Val&, const Val&)>& combine) {
  for (int mask = 1; mask < threads; mask *= 2) value = combine(value, gpu_.shuffle_xor(value, mask));
  return value;
}

Val EntryRows::vote(const Val& condition) {
  const int subgroup = gpu_.target().subgroup_size;
  const Val own = across(subgroup, convert(condition, Type::kU32), std::bit_or<>());
  const SharedMatrix votes(gpu_, Type::kU32, tile_.layout.votes, 0);
  gpu_.when(gpu_.thread() % subgroup == 0, [&] { votes.put(tile_.number(0), gpu_.thread() / subgroup, own); });
  gpu_.barrier();
  const Val all = votes.get(tile_.number(0), tile_.number(0), kAttentionThreads / subgroup);
  gpu_.barrier();
  return fold_lanes(all, std::bit_or<>()) != 0;
}

Val EntryRows::next_needed(const Val& block, const Val& end) {
  if (!tile_.program.has_mask()) return block;
  const auto goes_on = [&](const Vals& state) { return state[0] < state[1]; };
  return repeat_while({block, end}, goes_on, [&](const Vals& state) {
    const Val is_needed = vote(needs(state[0]));
    return Vals{select(is_needed, state[0], state[0] + keys_), select(is_needed, state[0], end)};
  })[0];
}

// Whether this thread finds a reason to take the block. A weight of 0 makes a NaN of a value that is not finite, so
// such a value is a reason too, though only a thread that sees no key looks for one.
Val EntryRows::needs(const Val& block) {
  const Val seen =
      fold_keys(gpu_.constant(Type::kBool, 1), gpu_.constant(Type::kBool, 0), [&](const Val& at, const Val& so_far) {
        return so_far |
               any_lane(map_points(block, at, [&](Point& point, int) { return tile_.program.is_visible(point); }));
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

}  // namespace sinter::codegen
