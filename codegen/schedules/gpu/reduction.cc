// The row and column schedules on a GPU. Each pass walks the reduced dimension, then combines the threads'
// accumulators so that all of them know the results.
#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "codegen/schedules/accumulators.h"
#include "codegen/schedules/gpu/online_sum.h"
#include "codegen/schedules/gpu/reduced_walk.h"
#include "codegen/schedules/gpu/row_copy.h"
#include "codegen/schedules/gpu/row_tile.h"
#include "codegen/schedules/gpu/thread_combiner.h"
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
        threads_(gpu, frame, passes_),
        results_per_group_(layout_.along_elements * threads_.result_lanes()),
        part_(frame, ceil_divide(frame.extent(Dim::kElement), results_per_group_)) {}

  void emit() {
    if (layout_.groups_per_unit > 0) dynamic_cast<CudaBuilder&>(gpu_).limit_registers(layout_.groups_per_unit);
    if (!kernel_.group_span.is(0)) {
      reserve_shared(0);
      reduce_rows_in_turn();
      return;
    }
    const Val first = part_.group * results_per_group_;
    ReducedWalk walk = walk_from(first);
    if (kernel_.row_tile != kNoExpr) {
      reduce_tile(walk, RowTile(gpu_, frame_, first, threads_.shared_bytes()));
      return;
    }
    std::optional<RowCopy> copy;
    if (layout_.copied > 0) copy.emplace(dynamic_cast<CudaBuilder&>(gpu_), frame_, threads_.shared_bytes());
    reserve_shared(copy ? copy->shared_bytes() : 0);
    if (copy) walk.read_through(*copy);
    reduce(walk);
  }

 private:
  void reserve_shared(int besides_threads) {
    if (const int bytes = threads_.shared_bytes() + besides_threads; bytes > 0) gpu_.reserve_shared(bytes);
  }

  /// This thread's walk, when its workgroup has the results from `first` on.
  [[nodiscard]] ReducedWalk walk_from(const Val& first) const {
    return {frame_, part_, first + frame_.index(threads_.across() * threads_.result_lanes()), threads_.along()};
  }

  void reduce(ReducedWalk& walk) {
    const bool is_on_chip = layout_.resident || layout_.copied > 0;
    for (std::span<const ReductionPass> rest = passes_; !rest.empty();) {
      const std::optional<OnlineSum> online = is_on_chip ? std::nullopt : OnlineSum::find(frame_, rest);
      if (online) {
        run_online(walk, *online);
      } else {
        run_pass(walk, Accumulators(frame_, rest.front()));
      }
      rest = rest.subspan(online ? 2 : 1);
    }
    // A copy, since what it evaluates exists only inside the branch.
    gpu_.when(threads_.along() == 0, [&] { Point(walk.result()).store(result_stores(kernel_)); });
  }

  void run_pass(ReducedWalk& walk, const Accumulators& accumulators) {
    walk.hoist(accumulators);
    const Vals state =
        walk.walk(accumulators.identity(threads_.result_lanes()), std::bind_front(&Accumulators::visit, &accumulators));
    if (!state.empty()) walk.define(accumulators, threads_.combine(accumulators, state));
  }

  void run_online(ReducedWalk& walk, const OnlineSum& online) {
    walk.hoist(online.maximum());
    const Vals state = walk.walk(online.identity(threads_.result_lanes()), std::bind_front(&OnlineSum::visit, &online));
    const Vals maximum = threads_.combine(online.maximum(), {state[0]});
    walk.define(online.maximum(), maximum);
    walk.define(online.sum(), threads_.combine(online.sum(), {online.rescale(state, maximum[0])}));
  }

  void reduce_tile(ReducedWalk& walk, const RowTile& tile) {
    reserve_shared(tile.shared_bytes());
    for (ReductionPass& pass : passes_) {
      std::erase_if(pass.stores, [&](const Store& store) { return is_tiled(kernel_, store); });
    }
    tile.load(walk.resident());
    reduce(walk);
    std::vector<Store> stores;
    std::ranges::copy_if(kernel_.stores, std::back_inserter(stores), std::bind_front(is_tiled, std::cref(kernel_)));
    walk.result().hoist(roots_of(stores), Dim::kReduced);
    tile.store(walk.resident());
  }

  // Takes out of the passes the reductions that are the same for all rows, as that of a norm before a matrix-vector
  // product is. Does them, and what follows from them alone, at `walk`.
  void do_common_work(ReducedWalk& walk) {
    const LaneAnalysis analysis(kernel_.exprs, kernel_.vector);
    const auto is_common = [&](ExprId id) { return !analysis.depends_on(id, Dim::kElement); };
    bool has_any = false;
    for (ReductionPass& pass : passes_) {
      ReductionPass common;
      std::ranges::copy_if(pass.reductions, std::back_inserter(common.reductions), is_common);
      if (std::erase_if(pass.reductions, is_common) == 0) continue;
      run_pass(walk, Accumulators(frame_, common));
      has_any = true;
    }
    if (!has_any) return;
    for (const ReductionPass& pass : passes_) {
      for (Point& point : walk.resident()) Accumulators(frame_, pass).hoist(point, Dim::kElement);
    }
  }

  // A thread has the same columns in every row, and loads those of the next row before it works on this one. The loop's
  // state is those loads, and then the running sums of each column sum.
  void reduce_rows_in_turn() {
    const std::vector<ExprId> loads = streamed_loads(kernel_);
    const auto fetch = [&](ReducedWalk& walk) {
      Vals words;
      for (const ExprId load : loads) {
        for (Point& point : walk.resident()) words.push_back(gpu_.load_words(point.source_of(load), point.lanes()));
      }
      return words;
    };
    std::vector<Store> sums;
    std::ranges::copy_if(kernel_.stores, std::back_inserter(sums), &Store::is_column_sum);

    const Val span = frame_.size(kernel_.group_span);
    const Val first = part_.group * span;
    const Val end = min(first + span, frame_.extent(Dim::kElement));
    ReducedWalk opening = walk_from(first);
    Vals state = fetch(opening);
    const std::size_t first_sum = state.size();
    for (const Store& sum : sums) {
      state.insert(state.end(), layout_.unroll,
                   broadcast(gpu_.constant(compute_type(sum.dtype), 0), kernel_.vector.lanes));
    }
    do_common_work(opening);

    state = gpu_.loop(first, end, results_per_group_, state, [&](const Val& row, const Vals& so_far) {
      threads_.begin_turn(convert(row / results_per_group_, Type::kU32));
      ReducedWalk following = walk_from(select(row + results_per_group_ < end, row + results_per_group_, row));
      Vals next = fetch(following);
      ReducedWalk walk = walk_from(row);
      walk.adopt(opening);
      auto carried = so_far.begin();
      for (const ExprId load : loads) {
        for (Point& point : walk.resident()) define_load(kernel_, point, load, *carried++);
      }
      reduce(walk);
      for (const Store& sum : sums) {
        for (Point& point : walk.resident()) next.push_back(*carried++ + term_of(sum, point));
      }
      return next;
    });
    store_column_sums(sums, std::span(state).subspan(first_sum));
  }

  // Sums past the end of the row are never stored, and a workgroup that has one row at a time has no idle one.
  Val term_of(const Store& sum, Point& point) const {
    return layout_.along_elements == 1 ? point[sum.value] : select(point.inside(Dim::kElement), point[sum.value], 0);
  }

  void store_column_sums(std::span<const Store> stores, std::span<const Val> sums) {
    ReductionPart own = part_;
    own.number = (part_.group * layout_.along_elements) + frame_.index(threads_.across());
    ReducedWalk columns(frame_, own, frame_.index(0), threads_.along());
    for (auto sum = sums.begin(); const Store& store : stores) {
      for (Point& point : columns.resident()) {
        point.define(store.value, *sum++);
        point.store({&store, 1});
      }
    }
  }

  GpuBuilder& gpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  const ThreadLayout& layout_;
  std::vector<ReductionPass> passes_;
  ThreadCombiner threads_;
  int results_per_group_;
  ReductionPart part_;
};

}  // namespace

void emit_gpu_reduction(GpuBuilder& gpu, const Frame& frame) { GpuReduction(gpu, frame).emit(); }

}  // namespace sinter::codegen
