// How attention and chains use their tiles and a GPU's shared memory. Scheduling and the code generator both need it.
#pragma once

#include <algorithm>
#include <utility>

#include "ir/kernel.h"

namespace sinter {

/// With no more queries to a tile than this, keys and values are *streamed*: they go from memory straight into the
/// products, since each is used too few times to repay a copy.
inline constexpr int kMostStreamedQueries = 8;

inline bool is_streamed(const KernelDescription& attention) {
  return attention.score_tile.rows <= kMostStreamedQueries;
}

inline bool attends_in_matrices(const KernelDescription& kernel) {
  return kernel.schedule == Schedule::kMatrixAttention || kernel.schedule == Schedule::kMatrixChain;
}

/// The threads of a GPU's workgroup. When it streams, a block has as many keys.
inline constexpr int kAttentionThreads = 128;

/// The shared memory of a workgroup. Places are in bytes, and multiples of 16.
struct AttentionLayout {
  explicit AttentionLayout(const KernelDescription& kernel)
      : item_bytes(std::max(4, item_size(kernel.exprs[kernel.product()].dtype))),
        run(16 / item_bytes),
        weight_stride(kernel.tile.depth + (2 * run)),
        block_bytes(kernel.tile.rows * weight_stride * item_bytes) {
    const MatmulTile& tile = kernel.tile;
    const int scores = static_cast<int>(kernel.scores().size()) * block_bytes;
    bytes = scores;
    if (attends_in_matrices(kernel)) {
      staged_depth = kernel.score_tile.depth % kDeepSlice == 0 ? kDeepSlice : kDeepSlice / 2;
      operands = scores - block_bytes;
      const int of_scores = padded_tile_bytes(tile.rows, staged_depth) + padded_tile_bytes(tile.depth, staged_depth);
      bytes = operands + std::max({block_bytes, of_scores, padded_tile_bytes(tile.columns, tile.depth)});
      narrow_weights = take(tile.rows * padded_line_bytes(tile.depth));
    }
    shares = take((tile.rows + run - 1) / run * 16);
    votes = take(4 * kAttentionThreads);
    if (attends_in_matrices(kernel)) return;
    staged_depth = 4 * run;
    const int streamed = tile.rows * std::max(kernel.score_tile.depth, tile.columns);
    const int tiled = std::max((tile.rows + tile.depth) * (staged_depth + run), staged_depth * (tile.columns + run));
    operands = take((is_streamed(kernel) ? streamed : tiled) * item_bytes);
  }

  /// The depth of a score in matrices is a multiple of half of this.
  static constexpr int kDeepSlice = 64;

  int item_bytes;
  /// The elements of the widest access. Lines are padded by one or two of these, which spreads them over the banks.
  int run;
  /// How much of a product's depth is in shared memory at a time, unless it is streamed.
  int staged_depth = 0;
  /// A block's weights come first, a line for each query. They start as its scores, and a chain's second scores follow.
  int weight_stride;
  int block_bytes;
  /// The weights in f16 or bf16, for a matrix unit.
  int narrow_weights = 0;
  /// For each query, the factor of its sums so far.
  int shares = 0;
  /// A word for each subgroup.
  int votes = 0;
  /// The operands of the two products. Those of a matrix unit are where the last scores are at other times.
  int operands = 0;
  int bytes = 0;

 private:
  int take(int size) { return std::exchange(bytes, bytes + size); }
};

}  // namespace sinter
