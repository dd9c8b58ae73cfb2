// How a GPU's workgroup shares a block of entries among its threads, and finds the blocks that it can skip.
#pragma once

#include <functional>

#include "codegen/schedules/gpu/attention.h"

namespace sinter::codegen {

/// Neighbours in a subgroup share a row. Threads that are left over repeat one, and write nothing.
class EntryRows {
 public:
  /// The keys that a thread turns from scores into entries at a time.
  static constexpr int kKeysAtOnce = 4;

  /// `tile` outlives it.
  explicit EntryRows(const AttentionTile& tile);
  EntryRows(const EntryRows&) = delete;
  EntryRows& operator=(const EntryRows&) = delete;
  ~EntryRows() = default;

  /// This thread's row in the tile, as a u32, and its point.
  [[nodiscard]] const Val& row() const { return row_; }
  Point& line() { return line_; }
  /// Whether this is the first of the threads that write the row.
  [[nodiscard]] const Val& leads_row() const { return leads_row_; }

  /// Folds this thread's share of a block's keys into `so_far`, if it writes its row.
  Val fold_own_keys(const Val& so_far, const std::function<Val(const Val& at, const Val&)>& fold) {
    return fold_keys(owns_row_, so_far, fold);
  }
  /// The entries of the `kKeysAtOnce` keys at this place in the block, from their scores.
  [[nodiscard]] Val entries(const Val& block, const Val& at) const;
  /// Joins what `visit` makes of the points of those keys. `first` counts from `at`.
  Val map_points(const Val& block, const Val& at, const std::function<Val(Point& point, int first)>& visit) const;
  /// Combines the values of the threads that share the row.
  Val across_row(const Val& value, const std::function<Val(const Val&, const Val&)>& combine) {
    return across(row_threads_, value, combine);
  }

  /// Whether `condition` holds in any thread of the workgroup.
  Val vote(const Val& condition);
  /// The first block from this one on that cannot be skipped, or one from `end` on.
  Val next_needed(const Val& block, const Val& end);

 private:
  Val fold_keys(const Val& takes_part, const Val& so_far, const std::function<Val(const Val& at, const Val&)>& fold);
  Val across(int threads, Val value, const std::function<Val(const Val&, const Val&)>& combine);
  Val needs(const Val& block);

  const AttentionTile& tile_;
  GpuBuilder& gpu_;
  const Frame& frame_;
  int keys_;  // Of a block.
  int row_threads_;
  Val row_;
  Val owns_row_;
  Val leads_row_;
  LaneAnalysis along_keys_;
  Point grid_origin_;
  Point matrix_;
  Point line_;
};

}  // namespace sinter::codegen
