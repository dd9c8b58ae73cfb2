// Attention on the CPU. A workgroup keeps its queries, and takes the keys and the values a block at a time.
#include <algorithm>
#include <bit>
#include <functional>
#include <limits>

#include "codegen/schedules/attention_program.h"
#include "codegen/schedules/cpu/entry_lines.h"
#include "codegen/schedules/cpu/walk.h"
#include "codegen/schedules/schedules.h"
#include "ir/attention_layout.h"

namespace sinter::codegen {
namespace {

// The streamed keys or values that are read side by side.
constexpr int kMostLinesAtOnce = 4;

class CpuAttention {
 public:
  CpuAttention(CpuBuilder& cpu, const Frame& frame)
      : cpu_(cpu),
        frame_(frame),
        kernel_(frame.kernel()),
        tile_(kernel_.tile),
        program_(frame),
        type_(program_.type()),
        lanes_(kernel_.vector.lanes),
        origin_(frame),
        queries_(frame, origin_, TileOperand::Side::kLeft, ExprKind::kScore),
        keys_(frame, origin_, TileOperand::Side::kRight, ExprKind::kScore),
        values_(frame, origin_, TileOperand::Side::kRight),
        lines_(frame, program_, origin_),
        query_slab_(cpu, type_, lanes_, tile_.rows, queries_.depth, queries_.runs_along_depth()),
        key_slab_(cpu, type_, keys_),
        value_slab_(cpu, type_, values_),
        weights_(cpu, type_, lanes_, kStripRows, tile_.depth, true),
        sums_(cpu, type_, tile_.rows * tile_.columns),
        maxima_(cpu, type_, tile_.rows),
        totals_(cpu, type_, tile_.rows),
        floors_(cpu, type_, tile_.rows),
        in_block_(cpu, type_, kStripRows),
        shifts_(cpu, type_, kStripRows),
        old_shares_(cpu, type_, kStripRows) {}

  void emit() {
    const Val zero = frame_.index(0);
    const Stretch rows{origin_.row, min(frame_.extent(Dim::kRow) - origin_.row, frame_.size(kernel_.row_span))};
    const Stretch columns{zero, frame_.extent(Dim::kElement)};
    query_slab_.pack(queries_, rows, {zero, frame_.extent(Dim::kInner)});
    for (const ScratchArray* array : {&maxima_, &totals_}) array->fill(zero, frame_.index(tile_.rows), lanes_, 0);
    for (const ScratchArray* array : {&in_block_, &old_shares_}) array->fill(zero, frame_.index(kStripRows), lanes_, 0);
    program_.sweep_until_settled(origin_, {}, [&](const Sweep& sweep, const Vals&) {
      take_keys(rows.count, sweep);
      return Vals{has_infinite_sum(rows.count)};
    });

    if (program_.has_statistics()) {
      cpu_.loop(zero, rows.count, 1, [&](const Val& row) {
        Point line = lines_.at(row);
        program_.store_statistics(line, maxima_.get(row, 1), totals_.get(row, 1));
      });
    }
    store_block(program_.results(), origin_.batch, rows, columns, [&](const Val& row, const Val& column) {
      Val sum = sums_.get((row * tile_.columns) + column, lanes_);
      if (program_.zeroes_hidden_rows()) return Vals{sum};
      return Vals{select(totals_.get(row, 1) == 0, std::numeric_limits<double>::quiet_NaN(), sum)};
    });
  }

 private:
  [[nodiscard]] Val vector_of(double value) const { return broadcast(cpu_.constant(type_, value), lanes_); }

  // Takes the keys of a sweep into the sums of the tile's `rows`.
  void take_keys(const Val& rows, const Sweep& sweep) {
    const Val zero = frame_.index(0);
    cpu_.loop(zero, rows, lanes_, [&](const Val& row) {
      floors_.put(row, program_.floor(sweep, maxima_.get(row, lanes_), totals_.get(row, lanes_)));
    });
    maxima_.fill(zero, rows, lanes_, kHidden);
    totals_.fill(zero, rows, lanes_, 0);
    sums_.fill(zero, ceil_divide(rows, kRegisterRows) * (kRegisterRows * tile_.columns), lanes_, 0);
    cpu_.loop(sweep.begin, sweep.end, tile_.depth, [&](const Val& first) {
      const Stretch block{first, min(sweep.end - first, tile_.depth)};
      if (is_streamed(kernel_)) {
        stream_block(block);
      } else {
        pack_block(rows, block);
      }
    });
  }

  void pack_block(const Val& rows, const Stretch& block) {
    const Stretch columns{frame_.index(0), frame_.extent(Dim::kElement)};
    key_slab_.pack({frame_.index(0), frame_.extent(Dim::kInner)}, block);
    value_slab_.pack(block, columns);
    lines_.for_each_needed_strip(rows, block, value_slab_, [&](const Stretch& strip) { attend(strip, block); });
  }

  // The values of a hidden block are still multiplied by their zeros, which costs no more than checking them.
  void stream_block(const Stretch& block) {
    const Val zero = frame_.index(0);
    const Stretch strip{zero, frame_.index(kernel_.score_tile.rows)};
    const Val needed = program_.has_mask() ? lines_.is_needed(strip, block, cpu_.constant(Type::kBool, 0))
                                           : cpu_.constant(Type::kBool, 1);
    cpu_.when(needed, [&] {
      stream_keys(block);
      weigh(strip, block);
      cpu_.loop(zero, strip.count, 1, [&](const Val& row) {
        const ScratchArray sums = sums_.from(row * tile_.columns);
        cpu_.loop(zero, frame_.index(tile_.columns), lanes_,
                  [&](const Val& at) { sums.put(at, sums.get(at, lanes_) * old_shares_.get(row, 1)); });
      });
    });
    cpu_.when(~needed, [&] { weights_.elements.fill(zero, strip.count * weights_.row_stride, lanes_, 0); });
    stream_values(block);
  }

  void stream_keys(const Stretch& block) {
    const int rows = kernel_.score_tile.rows;
    const int lines = std::min<int>(kMostLinesAtOnce, std::bit_floor<unsigned>(cpu_.register_count() / 2 / rows));
    const auto add_products = [&](const Val& first, Point& steps, const Val& step, Vals sums) {
      const auto inside = [&](const Val& a) { return steps.active().defined() ? select(steps.active(), a, 0) : a; };
      for (int line = 0; line < lines; ++line) {
        const Val key = inside(steps.at(Dim::kReduced, block.first + min(first + line, block.count - 1))[keys_.value]);
        for (int row = 0; row < rows; ++row) {
          Val& sum = sums[(row * lines) + line];
          sum = mad(inside(query_slab_.elements.get(step, lanes_, row * query_slab_.row_stride)), key, sum);
        }
      }
      return sums;
    };
    cpu_.loop(frame_.index(0), block.count, lines, [&](const Val& first) {
      const Vals sums = walk(
          keys_.matrix, Dim::kInner, frame_.index(0), frame_.extent(Dim::kInner), lanes_,
          Vals(static_cast<std::size_t>(rows) * lines, vector_of(0)),
          [&](Point& steps, const Val& step, const Vals& so_far) { return add_products(first, steps, step, so_far); });
      for (int i = 0; i < rows * lines; ++i) {
        weights_.elements.put(first, fold_lanes(sums[i], std::plus<>()),
                              (i / lines * weights_.row_stride) + (i % lines));
      }
    });
  }

  void stream_values(const Stretch& block) {
    const int rows = kernel_.score_tile.rows;
    for_each_stretch(block.count, kMostLinesAtOnce, [&](const Stretch& lines) {
      const auto add_lines = [&](Point& columns, const Val& column) {
        Vals sums(rows);
        for (int row = 0; row < rows; ++row) sums[row] = sums_.get(column, lanes_, row * tile_.columns);
        for (int line = 0; line < kMostLinesAtOnce; ++line) {
          // A line past the last adds nothing.
          const Val key = min(lines.first + line, block.count - 1);
          Val value = broadcast(columns.at(Dim::kReduced, block.first + key)[values_.value], lanes_);
          value = select(restrict(columns.active(), line < lines.count), value, 0);
          for (int row = 0; row < rows; ++row) {
            sums[row] = mad(weights_.elements.get(key, 1, row * weights_.row_stride), value, sums[row]);
          }
        }
        for (int row = 0; row < rows; ++row) sums_.put(column, sums[row], row * tile_.columns);
      };
      walk(values_.matrix, Dim::kElement, frame_.index(0), frame_.extent(Dim::kElement), lanes_, add_lines);
    });
  }

  Val has_infinite_sum(const Val& rows) {
    const Vals greatest = cpu_.loop(
        frame_.index(0), rows * tile_.columns, lanes_, {vector_of(0)},
        [&](const Val& at, const Vals& so_far) { return Vals{larger(abs(sums_.get(at, lanes_)), so_far[0])}; });
    return any_lane(greatest[0] == -kHidden);
  }

  void attend(const Stretch& strip, const Stretch& block) {
    multiply(
        query_slab_, strip, key_slab_, block.count, frame_.extent(Dim::kInner),
        [&](const SumPlace& place, const Val& score) { place.put(weights_.elements, weights_.row_stride, score); });
    weigh(strip, block);
    const ScratchArray sums = sums_.from(strip.first * tile_.columns);
    multiply(weights_, {frame_.index(0), strip.count}, value_slab_, frame_.extent(Dim::kElement), block.count,
             [&](const SumPlace& place, const Val& sum) {
               const Val share = old_shares_.get(place.row, 1, place.down);
               place.put(sums, tile_.columns, mad(place.get(sums, tile_.columns, lanes_), share, sum));
             });
  }

  // Turns scores into weights. Each step is a loop of its own over the strip, so that the core can overlap one row's
  // waits with the next.
  void weigh(const Stretch& strip, const Stretch& block) {
    const auto for_rows = [&](int step, const std::function<void(const Val& row)>& visit) {
      cpu_.loop(frame_.index(0), strip.count, step, visit);
    };
    for_rows(1, [&](const Val& row) { make_logits(strip, row, block); });
    for_rows(lanes_, [&](const Val& row) { raise_maxima(strip, row); });
    for_rows(1, [&](const Val& row) { exponentiate(strip, row, block); });
    for_rows(lanes_, [&](const Val& row) { raise_totals(strip, row); });
    for_rows(1, [&](const Val& row) { normalize(strip, row, block); });
  }

  [[nodiscard]] ScratchArray weights_of(const Val& row) const {
    return weights_.elements.from(row * weights_.row_stride);
  }

  // Leaves the row's greatest logit in `in_block_`. Lanes past the last key are hidden.
  void make_logits(const Stretch& strip, const Val& row, const Stretch& block) {
    const ScratchArray weights = weights_of(row);
    const Point line = lines_.at(strip.first + row);
    const Vals greatest = walk(line, Dim::kReduced, block.first, block.end(), lanes_, {vector_of(kHidden)},
                               [&](Point& point, const Val& key, const Vals& so_far) {
                                 const Val logit = program_.entry_of(point, {weights.get(key - block.first, lanes_)});
                                 weights.put(key - block.first, logit);
                                 return Vals{larger(logit, so_far[0])};
                               });
    in_block_.put(row, fold_lanes(greatest[0], larger));
  }

  // Brings the totals to the new maxima too.
  void raise_maxima(const Stretch& strip, const Val& row) {
    const Val old = maxima_.get(strip.first + row, lanes_);
    const Val greatest = larger(in_block_.get(row, lanes_), old);
    const Val shift = AttentionProgram::shift(greatest);
    maxima_.put(strip.first + row, greatest);
    shifts_.put(row, shift);
    totals_.put(strip.first + row, program_.carry(totals_.get(strip.first + row, lanes_), old, shift));
  }

  // Leaves the row's sum in `in_block_`.
  void exponentiate(const Stretch& strip, const Val& row, const Stretch& block) {
    const ScratchArray weights = weights_of(row);
    const Val shift = shifts_.get(row, 1);
    const Val floor = floors_.get(strip.first + row, 1);
    const Vals sum =
        cpu_.loop(frame_.index(0), block.count, lanes_, {vector_of(0)}, [&](const Val& at, const Vals& so_far) {
          const Val logit = weights.get(at, lanes_);
          const Val term = program_.term(logit - shift);
          weights.put(at, select(logit < floor, 0, term));
          return Vals{so_far[0] + term};
        });
    in_block_.put(row, fold_lanes(sum[0], std::plus<>()));
  }

  // Leaves the inverse of each new total in `in_block_`, or 0 for a row that has seen nothing yet.
  void raise_totals(const Stretch& strip, const Val& row) {
    const Val old = totals_.get(strip.first + row, lanes_);
    const Val total = old + in_block_.get(row, lanes_);
    totals_.put(strip.first + row, total);
    in_block_.put(row, AttentionProgram::share(total.constant(1), total));
    old_shares_.put(row, AttentionProgram::share(old, total));
  }

  void normalize(const Stretch& strip, const Val& row, const Stretch& block) {
    const ScratchArray weights = weights_of(row);
    const Val inverse = in_block_.get(row, 1);
    walk(lines_.at(strip.first + row), Dim::kReduced, block.first, block.end(), lanes_,
         [&](Point& point, const Val& key) {
           weights.put(key - block.first, program_.weight(point, weights.get(key - block.first, lanes_), inverse));
         });
  }

  CpuBuilder& cpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const MatmulTile& tile_;
  AttentionProgram program_;
  Type type_;
  int lanes_;
  TileOrigin origin_;
  TileOperand queries_;
  TileOperand keys_;
  TileOperand values_;
  EntryLines lines_;

  LeftSlab query_slab_;
  RightSlab key_slab_;
  RightSlab value_slab_;
  LeftSlab weights_;  // Of one strip and one block. They start as its scores.
  // For each row of the tile.
  ScratchArray sums_;
  ScratchArray maxima_;
  ScratchArray totals_;
  ScratchArray floors_;
  // For each row of the strip.
  ScratchArray in_block_;
  ScratchArray shifts_;
  ScratchArray old_shares_;
};

}  // namespace

void emit_cpu_attention(CpuBuilder& cpu, const Frame& frame) { CpuAttention(cpu, frame).emit(); }

}  // namespace sinter::codegen
