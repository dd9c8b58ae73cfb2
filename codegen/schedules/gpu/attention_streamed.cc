// The products of attention for a few queries, as in decoding. Their speed is that of memory: a thread loads vectors
// of several keys or values, and uses each for all the queries.
#include <algorithm>
#include <vector>

#include "codegen/schedules/gpu/attention.h"

namespace sinter::codegen {
namespace {

// With vectors of 16 bytes, enough to cover the latency of memory.
constexpr int kMostVectorsInFlight = 8;

/// Neighbouring threads that read a key or a value together. In each turn a team has a run of consecutive keys.
struct Team {
  Team(GpuBuilder& gpu, int threads)
      : size(threads),
        keys(std::min(size, kMostVectorsInFlight)),
        keys_per_turn(kAttentionThreads / size * keys),
        member(gpu.thread() % size),
        first_key(gpu.thread() / size * keys) {}

  int size;
  int keys;
  int keys_per_turn;
  Val member;
  Val first_key;
};

class StreamedProducts final : public ThreadProducts {
 public:
  explicit StreamedProducts(const AttentionTile& tile)
      : ThreadProducts(tile),
        gpu_(tile.gpu),
        frame_(tile.frame),
        keys_(frame_, tile.origin, TileOperand::Side::kRight, ExprKind::kScore),
        values_(frame_, tile.origin, TileOperand::Side::kRight),
        key_team_(gpu_, std::min(gpu_.target().subgroup_size, keys_.depth / keys_.lanes)),
        value_team_(gpu_, values_.size / values_.lanes),
        queries_(gpu_, tile.program.type(), tile.layout.operands, keys_.depth) {
    for (int row = 0; row < tile.kernel.tile.rows; ++row) rows_.push_back(tile.number(row));
    stage_queries();
  }

  [[nodiscard]] const Vals& rows() const override { return rows_; }
  [[nodiscard]] int width() const override { return values_.lanes; }

  void score(const Val& block) override {
    const Team& team = key_team_;
    gpu_.loop(tile_.number(0), tile_.number(keys_.size), team.keys_per_turn, [&](const Val& turn) {
      const Val first = turn + team.first_key;
      const Vals partial = gpu_.loop(
          frame_.index(team.member * keys_.lanes), frame_.extent(Dim::kInner), std::int64_t{team.size} * keys_.lanes,
          tile_.zeros(rows_.size(), team.keys),
          [&](const Val& step, const Vals& sums) { return add_dot_products(sums, block + frame_.index(first), step); });
      Vals scores;
      for (const Val& sums : partial) scores.push_back(sum_over_team(sums));
      gpu_.when(team.member < team.keys, [&] {
        for (std::size_t i = 0; i < rows_.size(); ++i) tile_.weights.put(rows_[i], first + team.member, scores[i]);
      });
    });
  }

  // Each team keeps sums of its own, over its own keys.
  Vals add_values(const Val& block, const Vals& sums) override {
    const Team& team = value_team_;
    const Point columns = values_.matrix.at_or_idle(
        Dim::kElement, tile_.origin.column + frame_.index(team.member * values_.lanes), frame_.extent(Dim::kElement));
    const auto take_turn = [&](const Val& turn, Vals next) {
      const Val first = turn + team.first_key;
      Vals vectors;
      for (int j = 0; j < team.keys; ++j) {
        Point point = at_key(columns, block + frame_.index(first) + j);
        vectors.push_back(select(point.inside(Dim::kReduced), broadcast(point[values_.value], values_.lanes), 0));
      }
      Vals weights;
      for (const Val& row : rows_) weights.push_back(tile_.weights.get(row, first, team.keys));
      for (int j = 0; j < team.keys; ++j) {
        for (std::size_t i = 0; i < next.size(); ++i) next[i] = mad(lane(weights[i], j), vectors[j], next[i]);
      }
      return next;
    };
    Vals mixed = gpu_.loop(tile_.number(0), tile_.number(values_.depth), team.keys_per_turn, sums, take_turn);
    gpu_.barrier();
    return mixed;
  }

  void store(const Frame& results, const Vals& sums) override {
    const SharedMatrix totals(gpu_, tile_.program.type(), tile_.layout.operands, values_.size);
    add_up_teams(sums, totals);

    const KernelDescription& kernel = results.kernel();
    const int lanes = kernel.vector.lanes;
    const LaneAnalysis analysis(kernel.exprs, kernel.vector);
    const Point grid_origin(frame_, analysis);
    const Point matrix = grid_origin.at(Dim::kBatch, tile_.origin.batch);
    const Val count = tile_.number(kernel.tile.rows * values_.size);
    gpu_.loop(gpu_.thread() * lanes, count, std::int64_t{kAttentionThreads} * lanes, [&](const Val& place) {
      const Val row = place / values_.size;
      const Val column = place % values_.size;
      const Point line = at_row(matrix, row);
      Point point =
          line.at_or_idle(Dim::kElement, tile_.origin.column + frame_.index(column), frame_.extent(Dim::kElement));
      point.define(kernel.product(), totals.get(row, column, lanes));
      point.store(kernel.stores);
    });
  }

 private:
  [[nodiscard]] Point at_row(const Point& from, const Val& row) const {
    return from.at_or_idle(Dim::kRow, tile_.origin.row + frame_.index(row), frame_.extent(Dim::kRow));
  }
  [[nodiscard]] Point at_key(const Point& from, const Val& key) const {
    return from.at_or_idle(Dim::kReduced, key, frame_.extent(Dim::kReduced));
  }

  void stage_queries() {
    const TileOperand queries(frame_, tile_.origin, TileOperand::Side::kLeft, ExprKind::kScore);
    gpu_.loop(frame_.index(gpu_.thread()), frame_.extent(Dim::kInner), kAttentionThreads, [&](const Val& step) {
      const Point steps = queries.matrix.at(Dim::kInner, step);
      for (const Val& row : rows_) queries_.put(row, convert(step, Type::kU32), at_row(steps, row)[queries.value]);
    });
    gpu_.barrier();
  }

  // The sums of a query have a lane for each of the team's keys.
  [[nodiscard]] Vals add_dot_products(Vals sums, const Val& first_key, const Val& step) const {
    const Point steps = keys_.matrix.at(Dim::kInner, step);
    Vals vectors;
    for (int j = 0; j < key_team_.keys; ++j) vectors.push_back(at_key(steps, first_key + j)[keys_.value]);
    Vals queries;
    for (const Val& row : rows_) queries.push_back(queries_.get(row, convert(step, Type::kU32), keys_.lanes));
    for (int i = 0; i < keys_.lanes; ++i) {
      Vals of_each_key;
      for (const Val& vector : vectors) of_each_key.push_back(lane(vector, i));
      for (std::size_t row = 0; row < sums.size(); ++row) {
        sums[row] = mad(lane(queries[row], i), join(of_each_key), sums[row]);
      }
    }
    return sums;
  }

  // Leaves the score of the team's key `j` with its member `j`. At each step a thread gives half of its keys to a
  // partner, so all of them together take about one shuffle each.
  Val sum_over_team(Val sums) {
    for (int half = key_team_.keys / 2; half > 0; half /= 2) {
      const Val keeps_high = (key_team_.member & half) != 0;
      const Val low = slice(sums, 0, half);
      const Val high = slice(sums, half, half);
      sums = select(keeps_high, high, low) + gpu_.shuffle_xor(select(keeps_high, low, high), half);
    }
    for (int mask = key_team_.keys; mask < key_team_.size; mask *= 2) sums = sums + gpu_.shuffle_xor(sums, mask);
    return sums;
  }

  // The teams of a subgroup meet by shuffles. Then one subgroup after another adds its sums, or one team if it is
  // wider.
  void add_up_teams(Vals sums, const SharedMatrix& results) {
    const int together = std::max(value_team_.size, gpu_.target().subgroup_size);
    for (int mask = value_team_.size; mask < together; mask *= 2) {
      for (Val& sum : sums) sum = sum + gpu_.shuffle_xor(sum, mask);
    }
    const Val column = value_team_.member * values_.lanes;
    gpu_.loop(tile_.number(0), tile_.number(kAttentionThreads), together, [&](const Val& first_thread) {
      gpu_.when(gpu_.thread() - first_thread < value_team_.size, [&] {
        for (std::size_t i = 0; i < sums.size(); ++i) {
          const Val added = results.get(rows_[i], column, values_.lanes) + sums[i];
          results.put(rows_[i], column, select(first_thread == 0, sums[i], added));
        }
      });
      gpu_.barrier();
    });
  }

  GpuBuilder& gpu_;
  const Frame& frame_;
  TileOperand keys_;
  TileOperand values_;
  Team key_team_;
  Team value_team_;
  SharedMatrix queries_;
  Vals rows_;
};

}  // namespace

std::unique_ptr<AttentionProducts> make_streamed_products(const AttentionTile& tile) {
  return std::make_unique<StreamedProducts>(tile);
}

}  // namespace sinter::codegen
