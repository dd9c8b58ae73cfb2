// A chain on the CPU. A workgroup keeps its rows of each score's left operand, and takes the keys a block at a time.
#include <deque>

#include "codegen/schedules/cpu/entry_lines.h"
#include "codegen/schedules/cpu/walk.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

/// One of the first products.
struct Score {
  Score(CpuBuilder& cpu, const Frame& frame, const TileOrigin& origin, Type type, ExprId id)
      : left(frame, origin, TileOperand::Side::kLeft, id),
        right(frame, origin, TileOperand::Side::kRight, id),
        left_slab(cpu, type, left.lanes, left.size, left.depth, left.runs_along_depth()),
        right_slab(cpu, type, right),
        block(cpu, type, left.lanes, kStripRows, right.size, true) {}

  TileOperand left;
  TileOperand right;
  LeftSlab left_slab;
  RightSlab right_slab;
  /// Of one strip and one block. The entries take the place of the first score's.
  LeftSlab block;
};

class CpuChain {
 public:
  CpuChain(CpuBuilder& cpu, const Frame& frame)
      : cpu_(cpu),
        frame_(frame),
        tile_(frame.kernel().tile),
        lanes_(frame.kernel().vector.lanes),
        program_(frame),
        origin_(frame),
        lines_(frame, program_, origin_),
        values_(frame, origin_, TileOperand::Side::kRight),
        value_slab_(cpu, program_.type(), values_),
        sums_(cpu, program_.type(), tile_.rows * tile_.columns) {
    for (const ExprId id : frame.kernel().scores()) scores_.emplace_back(cpu, frame, origin_, program_.type(), id);
  }

  void emit() {
    const Val zero = frame_.index(0);
    const Stretch rows{origin_.row, min(frame_.extent(Dim::kRow) - origin_.row, frame_.size(frame_.kernel().row_span))};
    const Stretch columns{zero, frame_.extent(Dim::kElement)};
    const Stretch depth{zero, frame_.extent(Dim::kInner)};
    for (const Score& score : scores_) score.left_slab.pack(score.left, rows, depth);
    sums_.fill(zero, ceil_divide(rows.count, kRegisterRows) * (kRegisterRows * tile_.columns), lanes_, 0);
    for_each_stretch(frame_.extent(Dim::kReduced), tile_.depth, [&](const Stretch& block) {
      for (const Score& score : scores_) score.right_slab.pack(depth, block);
      value_slab_.pack(block, columns);
      lines_.for_each_needed_strip(rows.count, block, value_slab_, [&](const Stretch& strip) { add(strip, block); });
    });
    store_block(frame_, origin_.batch, rows, columns, [&](const Val& row, const Val& column) {
      return Vals{sums_.get((row * tile_.columns) + column, lanes_)};
    });
  }

 private:
  void add(const Stretch& strip, const Stretch& block) {
    for (const Score& score : scores_) {
      multiply(
          score.left_slab, strip, score.right_slab, block.count, frame_.extent(Dim::kInner),
          [&](const SumPlace& place, const Val& sum) { place.put(score.block.elements, score.block.row_stride, sum); });
    }
    const LeftSlab& entries = scores_.front().block;
    cpu_.loop(frame_.index(0), strip.count, 1, [&](const Val& row) {
      const Point line = lines_.at(strip.first + row);
      walk(line, Dim::kReduced, block.first, block.end(), lanes_, [&](Point& point, const Val& key) {
        const Val place = (row * entries.row_stride) + (key - block.first);
        Vals here;
        for (const Score& score : scores_) here.push_back(score.block.elements.get(place, lanes_));
        entries.elements.put(place, program_.entry_of(point, here));
      });
    });
    const ScratchArray sums = sums_.from(strip.first * tile_.columns);
    multiply(entries, {frame_.index(0), strip.count}, value_slab_, frame_.extent(Dim::kElement), block.count,
             [&](const SumPlace& place, const Val& sum) {
               place.put(sums, tile_.columns, place.get(sums, tile_.columns, lanes_) + sum);
             });
  }

  CpuBuilder& cpu_;
  const Frame& frame_;
  const MatmulTile& tile_;
  int lanes_;
  ScoreProgram program_;
  TileOrigin origin_;
  EntryLines lines_;
  TileOperand values_;
  RightSlab value_slab_;
  ScratchArray sums_;
  std::deque<Score> scores_;
};

}  // namespace

void emit_cpu_chain(CpuBuilder& cpu, const Frame& frame) { CpuChain(cpu, frame).emit(); }

}  // namespace sinter::codegen
