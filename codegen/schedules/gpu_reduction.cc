// The row and column schedules on a GPU.
//
// A workgroup is a rectangle of threads: across some results, and along the reduced dimension. Neighbouring threads,
// like a vector's lanes, go the way that memory does: along a row, or across columns. Each pass walks the reduced
// dimension, then combines the threads' accumulators so that all of them know the results.
#include <algorithm>
#include <utility>
#include <vector>

#include "codegen/schedules/accumulators.h"
#include "codegen/schedules/schedules.h"

namespace sinter::codegen {
namespace {

class GpuReduction {
 public:
  GpuReduction(GpuBuilder& gpu, const Frame& frame)
      : gpu_(gpu),
        frame_(frame),
        kernel_(frame.kernel()),
        layout_(kernel_.threads),
        by_rows_(kernel_.schedule == Schedule::kRow),
        result_lanes_(by_rows_ ? 1 : kernel_.vector.lanes),
        point_lanes_(by_rows_ ? kernel_.vector.lanes : 1),
        spacing_(by_rows_ ? 1 : layout_.along_elements),
        shuffled_(std::clamp(gpu.target().subgroup_size / spacing_, 1, layout_.along_reduced)),
        across_(by_rows_ ? gpu.thread() / layout_.along_reduced : gpu.thread() % layout_.along_elements),
        along_(by_rows_ ? gpu.thread() % layout_.along_reduced : gpu.thread() / layout_.along_elements) {}

  void emit() {
    const std::vector<ReductionPass> passes = reduction_passes(kernel_);
    reserve_shared(passes);
    const Val results = frame_.extent(Dim::kElement);
    const int results_per_group = layout_.along_elements * result_lanes_;
    const ReductionPart part(frame_, ceil_divide(results, results_per_group));
    const Val element = (part.group * results_per_group) + frame_.index(across_ * result_lanes_);

    const LaneAnalysis lanes(kernel_.exprs, kernel_.vector);
    const Point origin(frame_, lanes);
    const Point in_part = origin.at(Dim::kBatch, part.number);
    Point result = in_part.at_or_idle(Dim::kElement, element, results);

    const Val first = part.begin + frame_.index(along_ * point_lanes_);
    std::vector<Point> resident;
    if (layout_.resident) resident = points_from(result, first, part.end);
    for (const ReductionPass& pass : passes) {
      const Accumulators accumulators(frame_, pass);
      accumulators.hoist(result);
      Vals state = accumulators.identity(result_lanes_);
      if (layout_.resident) {
        state = accumulators.visit(state, resident);
      } else {
        state = gpu_.loop(first, part.end, stride() * layout_.unroll, state, [&](const Val& at, const Vals& so_far) {
          std::vector<Point> points = points_from(result, at, part.end);
          return accumulators.visit(so_far, points);
        });
      }
      if (!state.empty()) accumulators.define(result, combine_threads(accumulators, state));
    }
    gpu_.when(along_ == 0, [&] { result.store(result_stores(kernel_)); });
  }

 private:
  [[nodiscard]] std::int64_t stride() const { return std::int64_t{layout_.along_reduced} * point_lanes_; }
  /// The partial results of one reduction that meet in shared memory, once shuffles have done what they can.
  [[nodiscard]] int partials() const { return layout_.along_reduced / shuffled_; }
  [[nodiscard]] int slots() const { return partials() * layout_.along_elements; }

  [[nodiscard]] std::vector<Point> points_from(const Point& result, const Val& first, const Val& end) const {
    std::vector<Point> points;
    points.reserve(layout_.unroll);
    for (int i = 0; i < layout_.unroll; ++i)
      points.push_back(result.at_or_idle(Dim::kReduced, first + (i * stride()), end));
    return points;
  }

  void reserve_shared(const std::vector<ReductionPass>& passes) {
    int slot_bytes = 0;
    for (const ReductionPass& pass : passes) {
      for (const Val& value : Accumulators(frame_, pass).identity(1)) {
        slot_bytes = std::max(slot_bytes, shared_size(value.type()) * result_lanes_);
      }
    }
    if (partials() > 1 && slot_bytes > 0) gpu_.reserve_shared(slots() * slot_bytes);
  }

  Vals combine_threads(const Accumulators& accumulators, Vals state) {
    for (int distance = 1; distance < shuffled_; distance *= 2) {
      Vals other;
      for (const Val& value : state) other.push_back(gpu_.shuffle_xor(value, distance * spacing_));
      state = accumulators.combine({state, other});
    }
    if (partials() == 1) return state;

    std::vector<Vals> gathered(partials());
    for (const Val& value : state) {
      const int bytes = shared_size(value.type()) * result_lanes_;
      const auto slot = [&](const Val& partial) {
        return (by_rows_ ? (across_ * partials()) + partial : (partial * layout_.along_elements) + across_) * bytes;
      };
      if (std::exchange(shared_in_use_, true)) gpu_.barrier();
      gpu_.when(along_ % shuffled_ == 0, [&] { gpu_.store_shared(slot(along_ / shuffled_), value); });
      gpu_.barrier();
      for (int partial = 0; partial < partials(); ++partial) {
        gathered[partial].push_back(gpu_.load_shared(slot(along_.constant(partial)), value.type(), result_lanes_));
      }
    }
    return accumulators.combine(gathered);
  }

  GpuBuilder& gpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const ThreadLayout& layout_;
  bool by_rows_;
  int result_lanes_;
  int point_lanes_;
  int spacing_;   // Between the numbers of threads that are neighbours along the reduced dimension.
  int shuffled_;  // The threads along it that share a subgroup.
  Val across_;
  Val along_;
  bool shared_in_use_ = false;
};

}  // namespace

void emit_gpu_reduction(GpuBuilder& gpu, const Frame& frame) { GpuReduction(gpu, frame).emit(); }

}  // namespace sinter::codegen
