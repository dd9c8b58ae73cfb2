// A matmul on the CPU, from register tiles.
//
// A workgroup copies a slab of each operand into scratch memory, in the type that it computes in. That is where views
// and conversions happen, so the inner loop is the same for all: it broadcasts a few elements of the left slab, and
// multiplies them by a few vectors of the right.
#include "codegen/schedules/cpu_walk.h"
#include "codegen/schedules/matmul_tile.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

// With 2 or 4 vectors across, this leaves just enough of 16 or 32 registers for the operands.
constexpr int kRegisterRows = 6;

class CpuMatmul {
 public:
  CpuMatmul(CpuBuilder& cpu, const Frame& frame)
      : cpu_(cpu),
        frame_(frame),
        kernel_(frame.kernel()),
        tile_(kernel_.tile),
        type_(compute_type(kernel_.exprs[kernel_.product()].dtype)),
        item_bytes_(bit_width(type_) / 8),
        lanes_(kernel_.vector.lanes),
        vectors_(cpu.register_count() / 8),
        origin_(frame),
        left_(frame, origin_, TileOperand::Side::kLeft),
        right_(frame, origin_, TileOperand::Side::kRight),
        rows_(min(frame.extent(Dim::kRow) - origin_.row, tile_.rows)),
        columns_(min(frame.extent(Dim::kElement) - origin_.column, tile_.columns)) {
    const int left_bytes = left_.slow_size() * left_stride() * item_bytes_;
    const int right_bytes = tile_.depth * tile_.columns * item_bytes_;
    left_slab_ = cpu.reserve_scratch(left_bytes + right_bytes + (tile_.rows * tile_.columns * item_bytes_));
    right_slab_ = left_slab_ + left_bytes;
    sums_ = right_slab_ + right_bytes;
  }

  void emit() {
    const Val extent = frame_.extent(Dim::kReduced);
    cpu_.loop(frame_.index(0), extent, tile_.depth, [&](const Val& k) {
      const Val depth = min(extent - k, tile_.depth);
      pack_left(k, depth);
      if (right_.runs_along_depth()) {
        pack_right_transposing(k, depth);
      } else {
        pack_right(k, depth);
      }
      cpu_.loop(frame_.index(0), columns_, panel_width(), [&](const Val& column) {
        cpu_.loop(frame_.index(0), rows_, kRegisterRows, [&](const Val& row) { multiply(row, column, depth, k == 0); });
      });
    });
    finish();
  }

 private:
  [[nodiscard]] int panel_width() const { return vectors_ * lanes_; }
  // One vector of padding keeps the lines out of each other's cache sets.
  [[nodiscard]] int left_stride() const { return left_.fast_size() + lanes_; }
  // The right slab is panels, each as wide as a register tile, and contiguous down its whole depth.
  [[nodiscard]] Val right_index(const Val& step, const Val& column) const {
    return (column / panel_width() * (tile_.depth * panel_width())) + (step * panel_width()) + (column % panel_width());
  }

  // Constant offsets go on the address, where they become displacements.
  Val get(const Val& slab, const Val& index, int offset, int lanes) {
    return bitcast(cpu_.load({slab + (offset * item_bytes_), convert(index, Type::kU64), item_bytes_}, lanes, {}),
                   type_);
  }
  void put(const Val& slab, const Val& index, int offset, const Val& vector) {
    cpu_.store({slab + (offset * item_bytes_), convert(index, Type::kU64), item_bytes_},
               bitcast(broadcast(vector, lanes_), unsigned_type(type_)), {});
  }

  // A register tile may hang over the matrix. What it reads there must be defined, or stale subnormals slow it down.
  void clear(const Val& slab, const Val& begin, const Val& end) {
    cpu_.loop(begin, end, lanes_, [&](const Val& index) { put(slab, index, 0, cpu_.constant(type_, 0)); });
  }

  void pack_left(const Val& k, const Val& depth) {
    const bool along_depth = left_.runs_along_depth();
    const Val lines = along_depth ? rows_ : depth;
    const Val first = left_.start(left_.fast, k);
    cpu_.loop(frame_.index(0), lines, 1, [&](const Val& line) {
      const Point start = left_.matrix.at(left_.slow, left_.start(left_.slow, k) + line);
      if (!along_depth) clear(left_slab_, (line * left_stride()) + rows_, (line * left_stride()) + padded_rows());
      walk(start, left_.fast, first, first + (along_depth ? depth : rows_), lanes_, [&](Point& point, const Val& at) {
        put(left_slab_, (line * left_stride()) + (at - first), 0, point[left_.value]);
      });
    });
    if (along_depth) clear(left_slab_, rows_ * left_stride(), padded_rows() * left_stride());
  }

  [[nodiscard]] Val padded_rows() const { return ceil_divide(rows_, kRegisterRows) * kRegisterRows; }

  void clear_last_panel(const Val& depth) {
    cpu_.when(columns_ % panel_width() != 0, [&] {
      const Val start = right_index(frame_.index(0), columns_ / panel_width() * panel_width());
      clear(right_slab_, start, start + (depth * panel_width()));
    });
  }

  void pack_right(const Val& k, const Val& depth) {
    clear_last_panel(depth);
    cpu_.loop(frame_.index(0), depth, 1, [&](const Val& step) {
      const Point line = right_.matrix.at(Dim::kReduced, k + step);
      walk(line, Dim::kElement, origin_.column, origin_.column + columns_, lanes_, [&](Point& point, const Val& at) {
        put(right_slab_, right_index(step, at - origin_.column), 0, point[right_.value]);
      });
    });
  }

  void pack_right_transposing(const Val& k, const Val& depth) {
    clear_last_panel(depth);
    cpu_.loop(frame_.index(0), columns_, lanes_, [&](const Val& column) {
      walk(right_.matrix, Dim::kReduced, k, k + depth, lanes_, [&](Point& steps, const Val& at) {
        Vals block;
        for (int i = 0; i < lanes_; ++i) {
          block.push_back(steps.at(Dim::kElement, origin_.column + min(column + i, columns_ - 1))[right_.value]);
        }
        block = transpose(std::move(block));
        for (int i = 0; i < lanes_; ++i) put(right_slab_, right_index(at - k, column), i * panel_width(), block[i]);
      });
    });
  }

  void multiply(const Val& row, const Val& column, const Val& depth, const Val& is_first) {
    const int row_stride = left_.runs_along_depth() ? left_stride() : 1;
    const int step_stride = left_.runs_along_depth() ? 1 : left_stride();
    const Val corner = (row * tile_.columns) + column;
    const auto place = [&](int i) { return (i / vectors_ * tile_.columns) + (i % vectors_ * lanes_); };
    const auto wide = [](const Val& index) { return convert(index, Type::kU64); };
    const Val left_start = wide(row * row_stride);
    const Val right_start = wide(column * tile_.depth);

    const Vals zeros(static_cast<std::size_t>(kRegisterRows) * vectors_, broadcast(cpu_.constant(type_, 0), lanes_));
    const Vals sums = cpu_.loop(wide(depth.constant(0)), wide(depth), 1, zeros, [&](const Val& step, Vals next) {
      Vals right;
      for (int j = 0; j < vectors_; ++j) {
        right.push_back(get(right_slab_, right_start + (step * panel_width()), j * lanes_, lanes_));
      }
      for (int i = 0; i < kRegisterRows; ++i) {
        const Val left = get(left_slab_, left_start + (step * step_stride), i * row_stride, 1);
        for (int j = 0; j < vectors_; ++j) next[(i * vectors_) + j] = mad(left, right[j], next[(i * vectors_) + j]);
      }
      return next;
    });
    for (int i = 0; i < std::ssize(sums); ++i) {
      put(sums_, corner, place(i), sums[i] + select(is_first, 0, get(sums_, corner, place(i), lanes_)));
    }
  }

  void finish() {
    const LaneAnalysis analysis(kernel_.exprs, kernel_.vector);
    const Point grid_origin(frame_, analysis);
    const Point matrix = grid_origin.at(Dim::kBatch, origin_.batch);
    cpu_.loop(frame_.index(0), rows_, 1, [&](const Val& row) {
      const Point line = matrix.at(Dim::kRow, origin_.row + row);
      walk(line, Dim::kElement, origin_.column, origin_.column + columns_, lanes_, [&](Point& point, const Val& at) {
        point.define(kernel_.product(), get(sums_, (row * tile_.columns) + (at - origin_.column), 0, lanes_));
        point.store(kernel_.stores);
      });
    });
  }

  CpuBuilder& cpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const MatmulTile& tile_;
  Type type_;
  int item_bytes_;
  int lanes_;
  int vectors_;  // Across a register tile.
  TileOrigin origin_;
  TileOperand left_;
  TileOperand right_;
  Val rows_;  // Of the tile, that are inside the matrix.
  Val columns_;
  Val left_slab_;
  Val right_slab_;
  Val sums_;
};

}  // namespace

void emit_cpu_matmul(CpuBuilder& cpu, const Frame& frame) { CpuMatmul(cpu, frame).emit(); }

}  // namespace sinter::codegen
