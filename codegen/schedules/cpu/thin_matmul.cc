// A matmul of a few rows on the CPU. Each element of the right operand is used so few times that packing it would cost
// more than the arithmetic, so it is read once, in the order of its memory. Only the left operand goes to scratch.
#include <deque>
#include <functional>
#include <vector>

#include "codegen/schedules/cpu/slabs.h"
#include "codegen/schedules/cpu/walk.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

// The lines of the right operand that are read side by side: few enough for the hardware to prefetch each of them.
constexpr int kLinesAtOnce = 4;

class ThinMatmul {
 public:
  ThinMatmul(CpuBuilder& cpu, const Frame& frame)
      : cpu_(cpu),
        frame_(frame),
        kernel_(frame.kernel()),
        tile_(kernel_.tile),
        type_(compute_type(kernel_.exprs[kernel_.product()].dtype)),
        lanes_(kernel_.vector.lanes),
        zero_(broadcast(cpu.constant(type_, 0), lanes_)),
        origin_(frame),
        left_(frame, origin_, TileOperand::Side::kLeft),
        rights_(right_operands(frame, origin_)),
        end_(min(origin_.column + tile_.columns, frame.extent(Dim::kElement))),
        slab_(cpu, type_, tile_.rows * tile_.depth),
        slab_sums_(cpu, type_, tile_.rows * tile_.columns) {
    while (sums_.size() < rights_.size()) sums_.emplace_back(cpu, type_, tile_.rows * tile_.columns);
  }

  // Each slab of the depth is summed by itself, since rounding errors grow with the additions into one accumulator.
  void emit() {
    const Val extent = frame_.extent(Dim::kReduced);
    for (const ScratchArray& sums : sums_) for_each_sum([&](const Val& at) { sums.put(at, zero_); });
    cpu_.loop(frame_.index(0), extent, tile_.depth, [&](const Val& k) {
      const Val k_end = min(k + tile_.depth, extent);
      pack_left(k, k_end);
      for (std::size_t i = 0; i < rights_.size(); ++i) add_slab(rights_[i], k, k_end, sums_[i]);
    });
    store_block(frame_, origin_.batch, {frame_.index(0), frame_.index(tile_.rows)},
                {origin_.column, end_ - origin_.column}, [&](const Val& row, const Val& column) {
                  Vals values;
                  for (const ScratchArray& sums : sums_)
                    values.push_back(sums.get((row * tile_.columns) + column, lanes_));
                  return values;
                });
  }

 private:
  void add_slab(const TileOperand& operand, const Val& k, const Val& k_end, const ScratchArray& sums) {
    for_each_sum([&](const Val& at) { slab_sums_.put(at, zero_); });
    if (operand.runs_along_depth()) {
      take_dot_products(operand, k, k_end);
    } else {
      add_scaled_lines(operand, k, k_end);
    }
    for_each_sum([&](const Val& at) { sums.put(at, sums.get(at, lanes_) + slab_sums_.get(at, lanes_)); });
  }

  void for_each_sum(const std::function<void(const Val& at)>& visit) {
    for (int row = 0; row < tile_.rows; ++row) {
      cpu_.loop(frame_.index(0), end_ - origin_.column, lanes_,
                [&](const Val& at) { visit(at + (row * tile_.columns)); });
    }
  }

  // Lanes past the end are 0 in both operands, whatever their producers make of a masked load.
  Val read(Point& point, const TileOperand& operand) const {
    const Val value = broadcast(point[operand.value], lanes_);
    return point.active().defined() ? select(point.active(), value, zero_) : value;
  }

  void pack_left(const Val& k, const Val& k_end) {
    cpu_.loop(frame_.index(0), frame_.index(tile_.rows), 1, [&](const Val& row) {
      Point line = left_.matrix.at(Dim::kRow, row);
      line.hoist({&left_.value, 1}, Dim::kReduced);
      walk(line, Dim::kReduced, k, k_end, lanes_,
           [&](Point& point, const Val& at) { slab_.put((row * tile_.depth) + (at - k), read(point, left_)); });
    });
  }

  // Lines that lie side by side are each too short for the hardware to learn. A lookup cannot be made past the end.
  void fetch(const TileOperand& operand, Point point) {
    if (kernel_.has(ExprKind::kLookup)) return;
    const std::vector<bool> needed = needed_for(kernel_.exprs, {&operand.value, 1});
    for (ExprId id = 0; id < needed.size(); ++id) {
      if (needed[id] && kernel_.exprs[id].kind == ExprKind::kLoad &&
          operand.analysis.pattern(kernel_.exprs[id].operands[0]) == LanePattern::kContiguous) {
        cpu_.prefetch(point.source_of(id));
      }
    }
  }

  void take_dot_products(const TileOperand& operand, const Val& k, const Val& k_end) {
    const int width = 2 * tile_.rows * kLinesAtOnce > cpu_.register_count() ? kLinesAtOnce / 2 : kLinesAtOnce;
    cpu_.loop(origin_.column, end_, width, [&](const Val& column) {
      const Vals zeros(static_cast<std::size_t>(width) * tile_.rows, zero_);
      const Vals sums =
          walk(operand.matrix, Dim::kReduced, k, k_end, lanes_, zeros, [&](Point& steps, const Val& at, Vals next) {
            for (int j = 0; j < width; ++j) {
              Point point = steps.at(Dim::kElement, min(column + j, end_ - 1));
              const Val right = read(point, operand);
              fetch(operand, steps.at(Dim::kElement, column + width + j));
              for (int i = 0; i < tile_.rows; ++i) {
                next[(i * width) + j] = mad(slab_.get(at - k, lanes_, i * tile_.depth), right, next[(i * width) + j]);
              }
            }
            return next;
          });
      for (int i = 0; i < std::ssize(sums); ++i) {
        const Val sum = fold_lanes(sums[i], std::plus<>());
        slab_sums_.put(column - origin_.column, sum, (i / width * tile_.columns) + (i % width));
      }
    });
  }

  void add_scaled_lines(const TileOperand& operand, const Val& k, const Val& k_end) {
    cpu_.loop(k, k_end, kLinesAtOnce, [&](const Val& first) {
      walk(operand.matrix, Dim::kElement, origin_.column, end_, lanes_, [&](Point& columns, const Val& column) {
        const Val place = column - origin_.column;
        Vals sums;
        for (int i = 0; i < tile_.rows; ++i) sums.push_back(slab_sums_.get(place, lanes_, i * tile_.columns));
        sums = cpu_.loop(first, min(first + kLinesAtOnce, k_end), 1, sums, [&](const Val& step, Vals next) {
          Point point = columns.at(Dim::kReduced, step);
          const Val right = read(point, operand);
          for (int i = 0; i < tile_.rows; ++i) next[i] = mad(slab_.get(step - k, 1, i * tile_.depth), right, next[i]);
          return next;
        });
        for (int i = 0; i < tile_.rows; ++i) slab_sums_.put(place, sums[i], i * tile_.columns);
      });
    });
  }

  CpuBuilder& cpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const MatmulTile& tile_;
  Type type_;
  int lanes_;
  Val zero_;
  TileOrigin origin_;
  TileOperand left_;
  std::deque<TileOperand> rights_;
  Val end_;  // Of the tile's columns.
  ScratchArray slab_;
  ScratchArray slab_sums_;
  std::vector<ScratchArray> sums_;  // Of each product.
};

}  // namespace

void emit_cpu_thin_matmul(CpuBuilder& cpu, const Frame& frame) { ThinMatmul(cpu, frame).emit(); }

}  // namespace sinter::codegen
