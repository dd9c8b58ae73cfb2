// The scan schedule: a walk along `Dim::kReduced` that carries a running sum, and stores at every point.
//
// Where lines lie side by side, each lane has one to itself. A GPU's row is shared by the threads of a subgroup: each
// scans the lanes of its vector, and learns by shuffles what the threads before it hold.
#include <algorithm>
#include <vector>

#include "codegen/schedules/cpu/walk.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

/// Consecutive points are summed up by their running sum at the last of them and, if there are keys, by its key.
using Run = Vals;

Run concatenate(const Run& earlier, Run later) {
  const Val sum = earlier[0] + later[0];
  later[0] = later.size() == 1 ? sum : select(earlier[1] == later[1], sum, later[0]);
  return later;
}

Run choose(const Val& condition, const Run& if_true, Run otherwise) {
  for (std::size_t i = 0; i < otherwise.size(); ++i) otherwise[i] = select(condition, if_true[i], otherwise[i]);
  return otherwise;
}

class Scan {
 public:
  /// With `widens`, floats are added up in f64.
  explicit Scan(const Frame& frame, bool widens = false)
      : frame_(frame),
        exprs_(frame.kernel().exprs),
        id_(static_cast<ExprId>(std::ranges::find(exprs_, ExprKind::kScan, &Expr::kind) - exprs_.begin())),
        sum_type_(widens && is_floating(exprs_[id_].dtype) ? Type::kF64 : compute_type(exprs_[id_].dtype)) {}

  /// What changes nothing that follows it. Only -0 leaves every float as it is.
  [[nodiscard]] Run nothing(int lanes) const {
    Run run;
    for (const ExprId operand : exprs_[id_].operands) {
      run.push_back(broadcast(frame_.builder().constant(compute_type(exprs_[operand].dtype), -0.0), lanes));
    }
    run[0] = convert(run[0], sum_type_);
    return run;
  }

  /// Takes in a point whose lanes are in different lines, and defines its sums.
  [[nodiscard]] Run step(const Run& carry, Point& point) const {
    Run run = terms(point);
    run[0] = convert(run[0], sum_type_);
    run = concatenate(carry, run);
    point.define(id_, convert(run[0], compute_type(exprs_[id_].dtype)));
    return run;
  }

  /// The same for a point whose lanes are along a row, as are those of the next `threads` threads of the subgroup.
  [[nodiscard]] Run step_together(GpuBuilder& gpu, int threads, const Run& carry, Point& point) const {
    const Run vector = terms(point);
    std::vector<Run> own;
    for (int i = 0; i < point.lanes(); ++i) {
      Run single;
      for (const Val& value : vector) single.push_back(lane(value, i));
      own.push_back(i == 0 ? single : concatenate(own.back(), single));
    }

    Run before = own.front();
    before[0] = nothing(1)[0];
    Run total = own.back();  // Of a block of threads that doubles in each round.
    for (int distance = 1; distance < threads; distance *= 2) {
      Run other;
      for (const Val& value : total) other.push_back(gpu.shuffle_xor(value, distance));
      const Val is_later = (gpu.thread() & distance) != 0;
      before = choose(is_later, concatenate(other, before), before);
      total = concatenate(choose(is_later, other, total), choose(is_later, total, other));
    }
    before = concatenate(carry, before);

    Vals sums;
    for (const Run& run : own) sums.push_back(concatenate(before, run)[0]);
    point.define(id_, join(sums));
    return concatenate(carry, total);
  }

 private:
  Run terms(Point& point) const {
    Run run;
    for (const ExprId operand : exprs_[id_].operands) run.push_back(broadcast(point[operand], point.lanes()));
    return run;
  }

  const Frame& frame_;
  const std::vector<Expr>& exprs_;
  ExprId id_;
  Type sum_type_;
};

}  // namespace

void emit_cpu_scan(const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const int lanes = kernel.vector.lanes;
  const Val span = frame.size(kernel.group_span);
  const Val begin = frame.index(frame.builder().workgroup()) * span;
  const Val end = min(begin + span, frame.extent(Dim::kElement));
  // A whole part goes into one sum, where the rounding errors of f32 would add up.
  const Scan scan(frame, /*widens=*/true);
  const LaneAnalysis analysis(kernel.exprs, kernel.vector);
  walk(Point(frame, analysis), Dim::kElement, begin, end, lanes, [&](Point& line, const Val&) {
    line.hoist(roots_of(kernel.stores), Dim::kReduced);
    walk(line, Dim::kReduced, frame.index(0), frame.extent(Dim::kReduced), 1, scan.nothing(lanes),
         [&](Point& point, const Val&, const Run& carry) {
           Run next = scan.step(carry, point);
           point.store(kernel.stores);
           return next;
         });
  });
}

void emit_gpu_scan(GpuBuilder& gpu, const Frame& frame) {
  const KernelDescription& kernel = frame.kernel();
  const ThreadLayout& layout = kernel.threads;
  const bool by_rows = kernel.vector.dim == Dim::kReduced;
  const int line_lanes = by_rows ? 1 : kernel.vector.lanes;
  const int point_lanes = by_rows ? kernel.vector.lanes : 1;
  const Val across =
      (frame.index(gpu.workgroup()) * layout.along_elements) + frame.index(gpu.thread() / layout.along_reduced);
  const Val offset = frame.index(gpu.thread() % layout.along_reduced) * point_lanes;
  const Val length = frame.extent(Dim::kReduced);
  const std::int64_t stride = std::int64_t{layout.along_reduced} * point_lanes;

  const Scan scan(frame);
  const LaneAnalysis analysis(kernel.exprs, kernel.vector);
  const Point origin(frame, analysis);
  Point line = origin.at_or_idle(Dim::kElement, across * line_lanes, frame.extent(Dim::kElement));
  line.hoist(roots_of(kernel.stores), Dim::kReduced);
  // Every thread goes round equally often, as shuffles need. Idle points come last, so they spoil no sum.
  gpu.loop(frame.index(0), length, stride * layout.unroll, scan.nothing(line_lanes), [&](const Val& at, Run carry) {
    std::vector<Point> points;
    points.reserve(layout.unroll);
    for (int i = 0; i < layout.unroll; ++i) {
      Point& point = points.emplace_back(line.at_or_idle(Dim::kReduced, at + offset + (i * stride), length));
      carry = by_rows ? scan.step_together(gpu, layout.along_reduced, carry, point) : scan.step(carry, point);
    }
    store_all(points, kernel.stores);
    return carry;
  });
}

}  // namespace sinter::codegen
