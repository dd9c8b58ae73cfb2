// The row and column schedules on a GPU.
//
// A workgroup is a rectangle of threads: across some results, and along the reduced dimension. Neighbouring threads,
// like a vector's lanes, go the way that memory does: along a row, or across columns. Each pass walks the reduced
// dimension, then combines the threads' accumulators so that all of them know the results.
#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>
#include <vector>

#include "codegen/schedules/accumulators.h"
#include "codegen/schedules/online_sum.h"
#include "codegen/schedules/reduced_walk.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

class GpuReduction {
 public:
  GpuReduction(GpuBuilder& gpu, const Frame& frame)
      : gpu_(gpu),
        frame_(frame),
        kernel_(frame.kernel()),
        layout_(kernel_.threads),
        passes_(reduction_passes(kernel_)),
        by_rows_(kernel_.schedule == Schedule::kRow),
        result_lanes_(by_rows_ ? 1 : kernel_.vector.lanes),
        point_lanes_(by_rows_ ? kernel_.vector.lanes : 1),
        spacing_(by_rows_ ? 1 : layout_.along_elements),
        shuffled_(std::clamp(gpu.target().subgroup_size / spacing_, 1, layout_.along_reduced)),
        across_(by_rows_ ? gpu.thread() / layout_.along_reduced : gpu.thread() % layout_.along_elements),
        along_(by_rows_ ? gpu.thread() % layout_.along_reduced : gpu.thread() / layout_.along_elements) {}

  void emit() {
    reserve_shared();
    const int results_per_group = layout_.along_elements * result_lanes_;
    const ReductionPart part(frame_, ceil_divide(frame_.extent(Dim::kElement), results_per_group));
    if (has_column_sums(kernel_.stores)) {
      reduce_rows_and_sum_columns(part);
      return;
    }
    ReducedWalk walk(frame_, part, (part.group * results_per_group) + frame_.index(across_ * result_lanes_), along_);
    reduce(walk);
  }

 private:
  /// The partial results of one reduction that meet in shared memory, once shuffles have done what they can.
  [[nodiscard]] int partials() const { return layout_.along_reduced / shuffled_; }
  [[nodiscard]] int slots() const { return partials() * layout_.along_elements; }

  void reduce(ReducedWalk& walk) {
    for (std::span<const ReductionPass> rest = passes_; !rest.empty();) {
      const std::optional<OnlineSum> online = layout_.resident ? std::nullopt : OnlineSum::find(frame_, rest);
      if (online) {
        run_online(walk, *online);
      } else {
        run_pass(walk, Accumulators(frame_, rest.front()));
      }
      rest = rest.subspan(online ? 2 : 1);
    }
    // A copy, since what it evaluates exists only inside the branch.
    gpu_.when(along_ == 0, [&] { Point(walk.result()).store(result_stores(kernel_)); });
  }

  void run_pass(ReducedWalk& walk, const Accumulators& accumulators) {
    walk.hoist(accumulators);
    const Vals state =
        walk.walk(accumulators.identity(result_lanes_), std::bind_front(&Accumulators::visit, &accumulators));
    if (!state.empty()) walk.define(accumulators, combine_threads(accumulators, state));
  }

  void run_online(ReducedWalk& walk, const OnlineSum& online) {
    walk.hoist(online.maximum());
    const Vals state = walk.walk(online.identity(result_lanes_), std::bind_front(&OnlineSum::visit, &online));
    const Vals maximum = combine_threads(online.maximum(), {state[0]});
    walk.define(online.maximum(), maximum);
    walk.define(online.sum(), combine_threads(online.sum(), {online.rescale(state, maximum[0])}));
  }

  // The running sums are those of the first store for each of the thread's vectors, then those of the next store.
  void reduce_rows_and_sum_columns(const ReductionPart& part) {
    std::vector<Store> stores;
    std::ranges::copy_if(kernel_.stores, std::back_inserter(stores), &Store::is_column_sum);
    Vals sums;
    for (const Store& store : stores) {
      sums.insert(sums.end(), layout_.unroll, broadcast(gpu_.constant(compute_type(store.dtype), 0), point_lanes_));
    }
    const Val span = frame_.size(kernel_.group_span);
    const Val first = part.group * span;
    const Val end = min(first + span, frame_.extent(Dim::kElement));
    shared_in_use_ = true;  // By the row before.
    sums = gpu_.loop(first, end, layout_.along_elements, sums, [&](const Val& row, Vals running) {
      ReducedWalk walk(frame_, part, row + frame_.index(across_), along_);
      reduce(walk);
      for (auto sum = running.begin(); const Store& store : stores) {
        for (Point& point : walk.resident()) {
          *sum = *sum + select(point.active(), point[store.value], 0);
          ++sum;
        }
      }
      return running;
    });

    ReductionPart own = part;
    own.number = (part.group * layout_.along_elements) + frame_.index(across_);
    ReducedWalk columns(frame_, own, frame_.index(0), along_);
    for (auto sum = sums.begin(); const Store& store : stores) {
      for (Point& point : columns.resident()) {
        point.define(store.value, *sum++);
        point.store({&store, 1});
      }
    }
  }

  void reserve_shared() {
    int slot_bytes = 0;
    for (const ReductionPass& pass : passes_) {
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
  std::vector<ReductionPass> passes_;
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
