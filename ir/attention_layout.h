// How attention and chains use their tiles and a GPU's shared memory. Scheduling and the code generator both need it.
#pragma once

#include <algorithm>

#include "ir/kernel.h"

namespace sinter {

/// With no more queries to a tile than this, keys and values are *streamed*: they go from memory straight into the
/// products, since each is used too few times to repay a copy.
inline constexpr int kMostStreamedQueries = 8;

inline bool is_streamed(const KernelDescription& attention) {
  return attention.score_tile.rows <= kMostStreamedQueries;
}

/// The threads of a GPU's workgroup. When it streams, a block has as many keys.
inline constexpr int kAttentionThreads = 128;

/// The shared memory of a workgroup. Places are in bytes, and multiples of 16.
struct AttentionLayout {
  explicit AttentionLayout(const KernelDescription& kernel)
      : item_bytes(std::max(4, item_size(kernel.exprs[kernel.product()].dtype))),
        run(16 / item_bytes),
        staged_depth(4 * run),
        weight_stride(kernel.tile.depth + (2 * run)),
        block_bytes(kernel.tile.rows * weight_stride * item_bytes),
        shares(static_cast<int>(kernel.scores().size()) * block_bytes),
        votes(shares + ((kernel.tile.rows + run - 1) / run * 16)),
        operands(votes + (4 * kAttentionThreads)) {
    const MatmulTile& tile = kernel.tile;
    const int streamed = tile.rows * std::max(kernel.score_tile.depth, tile.columns);
    const int tiled = std::max((tile.rows + tile.depth) * (staged_depth + run), staged_depth * (tile.columns + run));
    bytes = operands + ((is_streamed(kernel) ? streamed : tiled) * item_bytes);
  }

  int item_bytes;
  /// The elements of the widest access. Lines are padded by one or two of these, which spreads them over the banks.
  int run;
  /// How much of a product's depth is in shared memory at a time, unless it is streamed.
  int staged_depth;
  /// A block's weights come first, a line for each query. They start as its scores, and a chain's second scores follow.
  int weight_stride;
  int block_bytes;
  /// For each query, the factor of its sums so far.
  int shares;
  /// A word for each subgroup.
  int votes;
  /// The rest belongs to the two products.
  int operands;
  int bytes = 0;
};

}  // namespace sinter
