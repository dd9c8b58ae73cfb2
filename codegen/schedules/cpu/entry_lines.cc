#include "codegen/schedules/cpu/entry_lines.h"

#include "codegen/schedules/cpu/walk.h"

namespace sinter::codegen {

EntryLines::EntryLines(const Frame& frame, const ScoreProgram& program, const TileOrigin& origin)
    : frame_(frame),
      program_(program),
      first_row_(origin.row),
      along_keys_(frame.kernel().exprs, {Dim::kReduced, frame.kernel().vector.lanes}),
      grid_origin_(frame, along_keys_),
      matrix_(grid_origin_.at(Dim::kBatch, origin.batch)) {}

Point EntryLines::at(const Val& row) const {
  Point line = matrix_.at(Dim::kRow, first_row_ + row);
  line.hoist({&program_.entry(), 1}, Dim::kReduced);
  return line;
}

// It starts at the last row, which under a causal mask sees most.
Val EntryLines::is_needed(const Stretch& strip, const Stretch& block, const Val& known) const {
  const int lanes = matrix_.lanes();
  const auto goes_on = [](const Vals& state) { return (state[0] != 0) & ~state[1]; };
  return repeat_while({strip.count, known}, goes_on, [&](const Vals& state) {
    const Val row = state[0] - 1;
    const Point line = at(strip.first + row);
    const Vals seen = walk(line, Dim::kReduced, block.first, block.end(), lanes,
                           {broadcast(frame_.builder().constant(Type::kU32, 0), lanes)},
                           [&](Point& point, const Val&, const Vals& so_far) {
                             return Vals{select(program_.is_visible(point), 1, so_far[0])};
                           });
    return Vals{row, any_lane(seen[0] != 0)};
  })[1];
}

void EntryLines::for_each_needed_strip(const Val& rows, const Stretch& block, const RightSlab& values,
                                       const std::function<void(const Stretch&)>& visit) const {
  if (!program_.has_mask()) {
    for_each_stretch(rows, kStripRows, visit);
    return;
  }
  // A weight of 0 makes a NaN of a value that is not finite, so such a block counts even where it is hidden.
  const Val always_counts = ~values.is_finite(block.count, frame_.extent(Dim::kElement));
  for_each_stretch(rows, kStripRows, [&](const Stretch& strip) {
    frame_.builder().when(is_needed(strip, block, always_counts), [&] { visit(strip); });
  });
}

}  // namespace sinter::codegen
