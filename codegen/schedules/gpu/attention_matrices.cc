// The products of attention or a chain in f16 or bf16, on a GPU's matrix unit.
//
// The operands' tiles take turns in the shared memory of the last scores, which is free before those are stored and
// again once they have become weights. While one pair of tiles is multiplied, the next is on its way into registers.
#include <algorithm>
#include <deque>
#include <vector>

#include "codegen/schedules/gpu/attention.h"
#include "codegen/schedules/gpu/subgroup_block.h"
#include "codegen/storage.h"
#include "ir/pipeline.h"

namespace sinter::codegen {
namespace {

// With more, the sums leave no registers in which the values could wait while the scores become weights.
constexpr int kMostPrefetchedColumns = 128;
constexpr int kSumBytes = shared_size(Type::kF32);

/// One slice of the depth of a score's queries and keys.
struct ScoreTiles {
  ScoreTiles(const AttentionTile& tile, const TileOrigin& origin, ExprId score)
      : queries(tile.frame, origin, TileOperand::Side::kLeft, score),
        keys(tile.frame, origin, TileOperand::Side::kRight, score),
        left(tile.gpu, tile.frame, sliced(queries, tile), tile.layout.operands),
        right(tile.gpu, tile.frame, sliced(keys, tile), left.end()) {}

  static const TileOperand& sliced(TileOperand& operand, const AttentionTile& tile) {
    operand.value = before_widening(tile.kernel, operand.value);
    operand.depth = tile.layout.staged_depth;
    return operand;
  }

  [[nodiscard]] Vals fetch(const Val& first) const {
    Vals fetched;
    for (const PaddedTile* each : {&left, &right}) each->fetch(first, fetched);
    return fetched;
  }

  TileOperand queries;
  TileOperand keys;
  PaddedTile left;
  PaddedTile right;
};

class MatrixProducts final : public AttentionProducts {
 public:
  MatrixProducts(const AttentionTile& tile, MatrixUnit& unit)
      : tile_(tile),
        gpu_(tile.gpu),
        shape_(tile.kernel.tile),
        unit_(unit),
        values_(tile.frame, tile.origin, TileOperand::Side::kRight),
        value_tile_(gpu_, tile.frame, values_, tile.layout.operands),
        weights_{tile.layout.narrow_weights, padded_line_bytes(shape_.depth), true},
        scores_(gpu_, unit, kAttentionThreads, shape_.rows, shape_.depth),
        sums_(gpu_, unit, kAttentionThreads, shape_.rows, shape_.columns) {}

  Vals start() override {
    sums_.clear();
    return {};
  }

  void score(const Val& block) override {
    TileOrigin at_block = tile_.origin;
    at_block.column = block;
    std::deque<ScoreTiles> operands;
    for (const ExprId score : tile_.kernel.scores()) operands.emplace_back(tile_, at_block, score);
    const int depth = tile_.layout.staged_depth;
    const int slices = tile_.kernel.score_tile.depth / depth;
    const int steps = static_cast<int>(operands.size()) * slices;
    const auto fetch = [&](int step) {
      return operands[step / slices].fetch(tile_.frame.index(step % slices * depth));
    };

    Vals fetched = fetch(0);
    for (int step = 0; step < steps; ++step) {
      const ScoreTiles& tiles = operands[step / slices];
      if (step % slices == 0) scores_.clear();
      tiles.right.put(tiles.left.put(fetched));
      gpu_.barrier();
      if (step + 1 < steps) fetched = fetch(step + 1);
      if (step + 1 == steps && shape_.columns <= kMostPrefetchedColumns) value_tile_.fetch(block, fetched_values_);
      scores_.multiply(tiles.left.lines(), std::array{tiles.right.lines()}, depth);
      gpu_.barrier();
      if ((step + 1) % slices == 0) store_scores(step / slices);
    }
  }

  void put_weights(const Val& row, const Val& key, const Val& weights) override {
    gpu_.store_shared_bits(weights_.offset(row) + (key * TileLines::kItemBytes),
                           to_bits(weights, tile_.kernel.exprs[tile_.kernel.product()].dtype), TileLines::kItemBytes);
  }

  Vals mix(const Val& block, const Vals& /*sums*/) override {
    if (fetched_values_.empty()) value_tile_.fetch(block, fetched_values_);
    value_tile_.put(std::exchange(fetched_values_, {}));
    gpu_.barrier();
    sums_.multiply(weights_, std::array{value_tile_.lines()}, shape_.depth);
    gpu_.barrier();
    return {};
  }

  Vals rescale(const Vals& /*sums*/) override {
    sums_.scale_rows(tile_.layout.shares);
    return {};
  }

  // Only the driver knows which thread has which sum, so they are read back from shared memory, a matrix at a time.
  Val has_infinite(const Vals& /*sums*/) override {
    const int line_bytes = unit_.shape().columns * kSumBytes;
    const int matrix_bytes = unit_.shape().rows * line_bytes;
    const int all_bytes = kAttentionThreads / gpu_.target().subgroup_size * matrix_bytes;
    Val found = gpu_.constant(Type::kBool, 0);
    for (const Fragment& matrix : sums_.fragments()) {
      matrix.store_block(gpu_.subgroup() * matrix_bytes, line_bytes, false);
      gpu_.barrier();
      for (int first = 0; first < all_bytes; first += kAttentionThreads * kSumBytes) {
        const Val place = ((gpu_.thread() * kSumBytes) + first) % all_bytes;
        found = found | (abs(gpu_.load_shared(place, Type::kF32, 1)) == -kHidden);
      }
      gpu_.barrier();
    }
    return found;
  }

  void finish(const Frame& results, const Vals& /*sums*/) override {
    emit_epilogue(gpu_, results, tile_.origin, sums_.fragments(), tile_.layout.bytes);
  }

 private:
  void store_scores(int number) const {
    const int line_bytes = tile_.layout.weight_stride * kSumBytes;
    for (const Fragment& matrix : scores_.fragments()) {
      matrix.store_block((matrix.row * line_bytes) + (matrix.column * kSumBytes) + (number * tile_.layout.block_bytes),
                         line_bytes, false);
    }
  }

  const AttentionTile& tile_;
  GpuBuilder& gpu_;
  const MatmulTile& shape_;
  MatrixUnit& unit_;
  TileOperand values_;
  PaddedTile value_tile_;
  TileLines weights_;
  SubgroupBlock scores_;
  SubgroupBlock sums_;
  Vals fetched_values_;  // From `score` for `mix`.
};

}  // namespace

std::unique_ptr<AttentionProducts> make_matrix_products(const AttentionTile& tile, MatrixUnit& unit) {
  return std::make_unique<MatrixProducts>(tile, unit);
}

}  // namespace sinter::codegen
