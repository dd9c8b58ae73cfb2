// The rows of entries in a CPU's attention or chain, and which blocks of them can be skipped.
#pragma once

#include "codegen/schedules/cpu/slabs.h"
#include "codegen/schedules/score_program.h"

namespace sinter::codegen {

/// The points of a workgroup's entries, with vectors along the keys.
class EntryLines {
 public:
  /// `frame` and `program` outlive it.
  EntryLines(const Frame& frame, const ScoreProgram& program, const TileOrigin& origin);
  EntryLines(const EntryLines&) = delete;
  EntryLines& operator=(const EntryLines&) = delete;
  ~EntryLines() = default;

  /// At a row of the tile.
  [[nodiscard]] Point at(const Val& row) const;
  /// Whether `known` holds, or a row of the strip sees a key of the block.
  [[nodiscard]] Val is_needed(const Stretch& strip, const Stretch& block, const Val& known) const;
  /// Calls `visit` with each strip of the tile's `rows` that the block, whose values are packed, may add to.
  void for_each_needed_strip(const Val& rows, const Stretch& block, const RightSlab& values,
                             const std::function<void(const Stretch& strip)>& visit) const;

 private:
  const Frame& frame_;
  const ScoreProgram& program_;
  Val first_row_;
  LaneAnalysis along_keys_;
  Point grid_origin_;
  Point matrix_;
};

}  // namespace sinter::codegen
