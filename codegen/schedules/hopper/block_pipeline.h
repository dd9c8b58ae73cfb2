// What attention and chains share on Hopper: tiles of rows that go through blocks of keys, fed by the copy engine.
//
// A workgroup takes tile after tile. Each consumer keeps the sums of 64 rows in registers. It turns a block's scores
// into weights while the tensor cores work for the other consumer, and if its registers allow, on its own last block.
//
// Blocks that a mask hides are skipped. But a value that is not finite must spoil even the rows that give it a weight
// of 0. So one tile of each matrix skips nothing, and every warp reports sums that are not finite. If there were any, a
// second launch does the work again, skipping nothing. Attention then sweeps the keys twice for each tile.
#pragma once

#include <functional>
#include <vector>

#include "codegen/schedules/hopper/block_entries.h"
#include "codegen/schedules/hopper/bulk_ring.h"

namespace sinter::codegen {

class BlockPipeline {
 public:
  /// One sweep of a tile over the blocks of keys from `first` to before `end`, of which there is at least one.
  struct Sweep {
    TileOrigin origin;
    Val first;
    Val end;
    /// Whether it is the tile's second, and whether it is its last.
    Val is_repeat;
    Val is_last;
  };

  /// A consuming warp's part in a sweep.
  struct Turn {
    /// Of the warp's first row.
    TileOrigin origin;
    Sweep sweep;
    const BlockEntries& entries;
    /// The offset of the warp's own shared memory, which is free until its epilogue.
    Val buffer;
    Val group;
    /// Of the sweep among the workgroup's, and of its first block among all of theirs.
    Val number;
    Val step;
  };

  /// What a block's scores come to.
  struct Weighed {
    Val weights;
    /// If defined, the factor of each row's earlier sums.
    Val shrinkage;
    Vals state;
  };
  /// Called while the tensor cores compute the scores of the block that starts at `first_key`. `scores` waits for them.
  using Weigh = std::function<Weighed(const Val& first_key, const std::function<Vals()>& scores, const Vals& state)>;
  /// Takes what the sweep before it gave. It gives the `taint` of its own sums, and then what the next one takes.
  using Consume = std::function<Vals(const Turn&, const Vals& state)>;

  BlockPipeline(CudaBuilder& gpu, const Frame& frame);
  BlockPipeline(const BlockPipeline&) = delete;
  BlockPipeline& operator=(const BlockPipeline&) = delete;
  ~BlockPipeline() = default;

  [[nodiscard]] const Hopper& hopper() const { return hopper_; }
  [[nodiscard]] bool has_one_block() const { return has_one_block_; }

  /// 0, or a NaN if any of the sums is not finite.
  static Val taint(const Val& sums) { return fold_lanes(sums * 0, std::plus<>()); }

  /// The whole kernel.
  void emit(const Vals& state, const Consume& consume);
  /// The sums of a sweep. `state` goes from block to block.
  Val sum_blocks(const Turn& turn, Vals& state, const Weigh& weigh) const;

 private:
  [[nodiscard]] int barriers_after(int rings) const;
  [[nodiscard]] Elements report(const Val& warp) const { return {frame_.buffer(kernel_.buffer_count - 1), warp}; }
  [[nodiscard]] Val is_wanted() const;
  [[nodiscard]] Val tile_of(const Val& round) const;
  [[nodiscard]] Sweep sweep_of(const Val& number) const;
  void produce(const Val& sweeps) const;
  void consume_all(const Val& warp, const Val& sweeps, const Vals& state, const Consume& consume) const;
  [[nodiscard]] Vals start_scores(const Val& queries, const Val& keys) const;
  [[nodiscard]] Val start_sums(const Val& weights, const Val& values, Val sums) const;

  CudaBuilder& gpu_;
  Hopper hopper_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  std::vector<ExprId> scores_;
  const Expr& product_;
  int warps_;  // That consume.
  bool has_one_block_;
  bool overlaps_;
  bool takes_turns_;
  // A stage has one of the first two for each of the scores.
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
  Val repeats_;  // 1 if a tile is swept twice.
};

}  // namespace sinter::codegen
