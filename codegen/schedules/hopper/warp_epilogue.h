// The epilogue of Hopper's pipelined schedules, which each warp does by itself, with no barrier but its own.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "codegen/schedules/matmul_tile.h"
#include "codegen/targets/hopper.h"

namespace sinter::codegen {

/// A warp has 16 rows in each of its group's blocks. It passes them through its own shared memory a *piece* at a time,
/// so that each thread gets whole vectors. Where registers allow, what a piece loads from global memory is asked for
/// while the one before it is worked on.
class WarpEpilogue {
 public:
  /// May start the first piece's loads, so it should be made before the products are. `origin` is that of the warp's
  /// first row, and `buffer` the offset of its `epilogue_warp_bytes`.
  WarpEpilogue(const Hopper& hopper, const Frame& frame, TileOrigin origin, int blocks, Val buffer);
  WarpEpilogue(const WarpEpilogue&) = delete;
  WarpEpilogue& operator=(const WarpEpilogue&) = delete;
  ~WarpEpilogue() = default;

  /// Takes wgmma's accumulators for each block, with the columns of one product after another.
  void finish(const Vals& sums) const;

 private:
  /// A u32 position in a piece, or among the warp's rows and columns.
  struct Place {
    Val row;
    Val column;
  };

  [[nodiscard]] int pieces() const { return blocks_ * kernel_.tile.columns / width_; }
  [[nodiscard]] Place start_of(const Val& piece) const;
  /// Where in a piece this thread's vector is.
  [[nodiscard]] Place place_of(int turn) const;
  [[nodiscard]] Point moved(const Point& from, Dim dim, const Place& start, const Place& place) const;
  [[nodiscard]] Val offset(int product, const Val& row, const Val& column) const;

  void choose_early_loads();
  /// For each early load, the words of one vector, or of one for each turn.
  [[nodiscard]] Vals load_early(const Val& piece) const;
  /// Whether the registers hold so many pieces of accumulators, and so many pieces' early loads.
  [[nodiscard]] bool has_room(int pieces, int loads) const;
  void put(const Vals& sums, int piece) const;
  [[nodiscard]] Val get(int product, const Place& place) const;
  void finish_piece(const Val& piece, const Vals& early, int turns_at_once) const;
  void finish_in_a_loop(const Vals& sums) const;

  const Hopper& hopper_;
  CudaBuilder& gpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  TileOrigin origin_;
  int blocks_;
  Val buffer_;
  std::vector<ExprId> products_;
  int width_;
  int lanes_;
  int turns_;
  Dim along_;
  Dim across_;
  Val in_warp_;  // Pinned, so that the addresses that follow from it hold no registers during the products.
  LaneAnalysis analysis_;
  Point grid_origin_;
  Point matrix_;
  std::vector<ExprId> early_loads_;
  int early_words_ = 0;
  Vals first_words_;
};

}  // namespace sinter::codegen
