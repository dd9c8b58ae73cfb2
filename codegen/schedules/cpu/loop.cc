// The loop schedule on the CPU. Each workgroup walks a span of the elements, in each of a span of the lines.
//
// A loop that transposes takes a tile. Whatever it would gather is first read across the lines, turned in registers,
// and left in scratch, so every cache line that it fetches is used whole.
#include <vector>

#include "codegen/schedules/cpu/scratch.h"
#include "codegen/schedules/cpu/walk.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

class CpuLoop {
 public:
  CpuLoop(CpuBuilder& cpu, const Frame& frame)
      : cpu_(cpu), frame_(frame), kernel_(frame.kernel()), lanes_(kernel_.vector.lanes) {
    Val group = frame.index(cpu.workgroup());
    const auto take_span = [&](Dim dim, Size size) -> Range {
      const Val span = frame.size(size);
      const Val count = ceil_divide(frame.extent(dim), span);
      const Val begin = kernel_.row_span.is(0) ? group * span : group % count * span;
      group = group / count;
      return {begin, min(begin + span, frame.extent(dim))};
    };
    elements_ = take_span(Dim::kElement, kernel_.group_span);
    rows_ = kernel_.row_span.is(0) ? Range{frame.index(0), frame.index(1)} : take_span(Dim::kRow, kernel_.row_span);
    batch_ = group;
  }

  void emit() {
    if (kernel_.tile.rows > 0) {
      for (const ExprId load : transposed_loads(kernel_.exprs, lanes_)) turn(load);
    }
    const LaneAnalysis analysis(kernel_.exprs, kernel_.vector);
    const Point origin(frame_, analysis);
    const Point plane = origin.at(Dim::kBatch, batch_);
    cpu_.loop(rows_.begin, rows_.end, 1, [&](const Val& row) {
      Point line = plane.at(Dim::kRow, row);
      line.hoist(roots_of(kernel_.stores), Dim::kElement);
      walk(line, Dim::kElement, elements_.begin, elements_.end, lanes_, [&](Point& point, const Val& at) {
        for (const auto& [load, values] : turned_) point.define(load, values.get(place(row, at), lanes_));
        point.store(kernel_.stores);
      });
    });
  }

 private:
  struct Range {
    Val begin;
    Val end;
  };
  struct Turned {
    ExprId load;
    ScratchArray values;
  };

  // One vector of padding keeps the lines out of each other's cache sets.
  [[nodiscard]] int stride() const { return kernel_.tile.columns + lanes_; }
  [[nodiscard]] Val place(const Val& row, const Val& element) const {
    return ((row - rows_.begin) * stride()) + (element - elements_.begin);
  }

  void turn(ExprId load) {
    const ScratchArray values(cpu_, compute_type(kernel_.exprs[load].dtype), kernel_.tile.rows * stride());
    const LaneAnalysis across(kernel_.exprs, {Dim::kRow, lanes_});
    const Point origin(frame_, across);
    const Point plane = origin.at(Dim::kBatch, batch_);
    cpu_.loop(elements_.begin, elements_.end, lanes_, [&](const Val& element) {
      walk(plane, Dim::kRow, rows_.begin, rows_.end, lanes_, [&](Point& rows, const Val& row) {
        Vals block;
        for (int i = 0; i < lanes_; ++i)
          block.push_back(rows.at(Dim::kElement, min(element + i, elements_.end - 1))[load]);
        block = transpose(std::move(block));
        for (int i = 0; i < lanes_; ++i) values.put(place(row, element), block[i], i * stride());
      });
    });
    turned_.push_back({load, values});
  }

  CpuBuilder& cpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  int lanes_;
  Val batch_;
  Range rows_;
  Range elements_;
  std::vector<Turned> turned_;
};

}  // namespace

void emit_cpu_loop(CpuBuilder& cpu, const Frame& frame) { CpuLoop(cpu, frame).emit(); }

}  // namespace sinter::codegen
