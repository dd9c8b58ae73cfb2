// The products of attention for many queries: a block of registers for each thread, fed from shared memory.
//
// Only a slice of each operand's depth is there at a time, the queries included, so a head of any size takes the same
// room. The next slice is on its way into registers meanwhile.
#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "codegen/schedules/gpu/attention.h"
#include "codegen/schedules/gpu/tile.h"

namespace sinter::codegen {
namespace {

constexpr int kThreadsAcross = 16;
constexpr int kThreadsDown = kAttentionThreads / kThreadsAcross;

/// An operand, and where its slice goes. There it runs `along` one dimension, whichever way it runs in memory.
struct Slice {
  const TileOperand& operand;
  SharedMatrix matrix;
  Dim along;
};

class TiledProducts final : public ThreadProducts {
 public:
  explicit TiledProducts(const AttentionTile& tile)
      : ThreadProducts(tile),
        gpu_(tile.gpu),
        frame_(tile.frame),
        run_(tile.layout.run),
        depth_(tile.layout.staged_depth),
        across_(gpu_.thread() % kThreadsAcross),
        column_run_(std::min(run_, tile.kernel.tile.columns / kThreadsAcross)) {
    const MatmulTile& shape = tile.kernel.tile;
    for (int row = 0; row < shape.rows; row += kThreadsDown) rows_.push_back((gpu_.thread() / kThreadsAcross) + row);
    for (int column = 0; column < shape.columns; column += kThreadsAcross * column_run_) {
      columns_.push_back((across_ * column_run_) + column);
    }
  }

  [[nodiscard]] const Vals& rows() const override { return rows_; }
  [[nodiscard]] int width() const override { return tile_.kernel.tile.columns / kThreadsAcross; }

  void score(const Val& block) override {
    const std::vector<ExprId> scores = tile_.kernel.scores();
    for (int i = 0; i < std::ssize(scores); ++i) score_into(tile_.scores(i), scores[i], block);
  }

  Vals add_values(const Val& block, const Vals& sums) override {
    TileOperand values(frame_, tile_.origin, TileOperand::Side::kRight);
    values.depth = depth_;
    const Slice slice{values, matrix(0, values.size + run_), Dim::kElement};
    const auto multiply = [&](const Val& first, const Val& step, const Vals& so_far) {
      std::vector<Vals> lines(run_);
      for (int i = 0; i < run_; ++i) {
        for (const Val& column : columns_) lines[i].push_back(slice.matrix.get(step + i, column, column_run_));
      }
      return accumulate(so_far, tile_.weights, first + step, lines);
    };
    return by_slices({&slice, 1}, block, frame_.index(tile_.kernel.tile.depth), sums, multiply);
  }

  void store(const Frame& results, const Vals& sums) override {
    std::vector<Fragment> fragments;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      for (int j = 0; j < std::ssize(columns_); ++j) {
        fragments.push_back({rows_[i], columns_[j], slice(sums[i], j * column_run_, column_run_)});
      }
    }
    emit_epilogue(gpu_, results, tile_.origin, fragments, tile_.layout.bytes);
  }

 private:
  /// Adds the products of a run of steps. Both numbers are u32: the slice's place in the depth, and the run's in that.
  using Multiply = std::function<Vals(const Val& first, const Val& step, const Vals& sums)>;

  void score_into(const SharedMatrix& destination, ExprId score, const Val& block) {
    TileOrigin at_block = tile_.origin;
    at_block.column = block;
    const TileOperand queries(frame_, at_block, TileOperand::Side::kLeft, score);
    const TileOperand keys(frame_, at_block, TileOperand::Side::kRight, score);
    const int stride = depth_ + run_;
    const std::vector<Slice> slices{{queries, matrix(0, stride), Dim::kInner},
                                    {keys, matrix(queries.size * stride, stride), Dim::kInner}};
    const int own_keys = keys.size / kThreadsAcross;
    const auto key = [&](int number) { return across_ + (number * kThreadsAcross); };

    const auto multiply = [&](const Val&, const Val& step, const Vals& sums) {
      std::vector<Vals> turned(run_);
      for (int j = 0; j < own_keys; ++j) {
        const Val steps = slices[1].matrix.get(key(j), step, run_);
        for (int i = 0; i < run_; ++i) turned[i].push_back(lane(steps, i));
      }
      return accumulate(sums, slices[0].matrix, step, turned);
    };
    const Vals scores =
        by_slices(slices, frame_.index(0), frame_.extent(Dim::kInner), tile_.zeros(rows_.size(), own_keys), multiply);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      for (int j = 0; j < own_keys; ++j) destination.put(rows_[i], key(j), lane(scores[i], j));
    }
  }

  [[nodiscard]] SharedMatrix matrix(int start, int stride) const {
    return {gpu_, tile_.program.type(), tile_.layout.operands + (start * tile_.layout.item_bytes), stride};
  }

  // `right` has the pieces of a line for each step of the run.
  [[nodiscard]] Vals accumulate(Vals sums, const SharedMatrix& left, const Val& step,
                                const std::vector<Vals>& right) const {
    for (std::size_t row = 0; row < sums.size(); ++row) {
      const Val factors = left.get(rows_[row], step, run_);
      for (int i = 0; i < run_; ++i) sums[row] = mad(lane(factors, i), join(right[i]), sums[row]);
    }
    return sums;
  }

  void for_each_vector(std::span<const Slice> slices,
                       const std::function<void(const Slice&, const TileVector&)>& visit) const {
    for (const Slice& slice : slices) {
      for (int turn = 0; turn < TileVector::turns(frame_, slice.operand); ++turn) {
        visit(slice, {gpu_, frame_, slice.operand, tile_.number(turn)});
      }
    }
  }

  [[nodiscard]] Vals fetch(std::span<const Slice> slices, const Val& k) const {
    Vals vectors;
    for_each_vector(slices, [&](const Slice& slice, const TileVector& at) {
      at.visit(frame_, slice.operand, k, [&](Point& point, const Val& inside) {
        vectors.push_back(select(inside, broadcast(point[slice.operand.value], point.lanes()), 0));
      });
    });
    return vectors;
  }

  void put(std::span<const Slice> slices, Vals::const_iterator vectors) const {
    for_each_vector(slices, [&](const Slice& slice, const TileVector& at) {
      const Val& vector = *vectors++;
      if (slice.operand.fast == slice.along) {
        slice.matrix.put(at.slow, at.fast, vector);
        return;
      }
      for (int i = 0; i < vector.lanes(); ++i) slice.matrix.put(at.fast + i, at.slow, lane(vector, i));
    });
  }

  // Goes through `count` steps of the depth, from `start`.
  Vals by_slices(std::span<const Slice> slices, const Val& start, const Val& count, const Vals& sums,
                 const Multiply& multiply) {
    const auto joined = [](Vals state, const Vals& vectors) {
      state.insert(state.end(), vectors.begin(), vectors.end());
      return state;
    };
    const auto take_slice = [&](const Val& first, const Vals& state) {
      const auto vectors = state.begin() + std::ssize(sums);
      put(slices, vectors);
      gpu_.barrier();
      const Vals ahead = fetch(slices, start + first + depth_);
      const Vals next = gpu_.loop(
          tile_.number(0), tile_.number(depth_), run_, {state.begin(), vectors},
          [&](const Val& step, const Vals& so_far) { return multiply(convert(first, Type::kU32), step, so_far); });
      gpu_.barrier();
      return joined(next, ahead);
    };
    Vals last = gpu_.loop(frame_.index(0), count, depth_, joined(sums, fetch(slices, start)), take_slice);
    last.resize(sums.size());
    return last;
  }

  GpuBuilder& gpu_;
  const Frame& frame_;
  int run_;
  int depth_;
  Val across_;
  int column_run_;
  Vals rows_;
  Vals columns_;  // Where each of the thread's runs of results starts.
};

}  // namespace

std::unique_ptr<AttentionProducts> make_tiled_products(const AttentionTile& tile) {
  return std::make_unique<TiledProducts>(tile);
}

}  // namespace sinter::codegen
