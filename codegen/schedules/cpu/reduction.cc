// The row and column schedules on the CPU. Each workgroup takes a span of the results, and walks the reduced dimension
// once for each pass. A row is still in cache for the later ones, during which the next row is fetched.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "codegen/schedules/accumulators.h"
#include "codegen/schedules/cpu/scratch.h"
#include "codegen/schedules/cpu/walk.h"
#include "codegen/schedules/schedules.h"
#include "codegen/storage.h"

namespace sinter::codegen {
namespace {

// A kernel reduces this many vectors at a time and then combines the blocks, since rounding errors grow with the number
// of additions into one accumulator. Where the terms are alike, so are the errors, and they do not cancel.
constexpr std::int64_t kBlockVectors = 32;
// A kernel of several passes cannot be split into parts, so its rows may be far longer. It has blocks of these blocks.
constexpr std::int64_t kBlocksInALargeOne = 512;
// An op that costs this much is dearer than a store and a load. The kept values of a row share one core's cache.
constexpr int kLeastKeptCost = 5;
constexpr int kMostKeptItemBytes = 8;
constexpr int kCacheLineBytes = 64;
// How far ahead a quantized panel is fetched: over two of its longest blocks, which are not read in order.
constexpr int kBlockBytesAhead = 8192;
// The rows that a column schedule reads side by side: few enough for the hardware to prefetch each of them.
constexpr int kRowsAtOnce = 4;

int cost_of(const Expr& expr) { return expr.kind == ExprKind::kApply ? info(expr.op).cost : 0; }

/// The state of a pass for each column from `first` on, in scratch.
class ColumnStates {
 public:
  ColumnStates(CpuBuilder& cpu, const Vals& like, int lanes, int columns, Val first)
      : lanes_(lanes), first_(std::move(first)) {
    for (const Val& value : like) arrays_.emplace_back(cpu, value.type(), columns);
  }

  [[nodiscard]] Vals get(const Val& column) const {
    Vals state;
    for (const ScratchArray& array : arrays_) state.push_back(array.get(column - first_, lanes_));
    return state;
  }
  void put(const Val& column, const Vals& state) const {
    for (std::size_t i = 0; i < state.size(); ++i) arrays_[i].put(column - first_, state[i]);
  }

 private:
  int lanes_;
  Val first_;
  std::vector<ScratchArray> arrays_;
};

/// What one pass does at each point, besides its reductions and stores.
struct PassWork {
  /// Costly values that it takes from scratch, and those that it leaves there.
  std::vector<ExprId> recalled;
  std::vector<ExprId> kept;
  std::vector<ExprId> loads;
};

class CpuReduction {
 public:
  CpuReduction(CpuBuilder& cpu, const Frame& frame)
      : cpu_(cpu),
        frame_(frame),
        kernel_(frame.kernel()),
        by_rows_(kernel_.schedule == Schedule::kRow),
        lanes_(kernel_.vector.lanes),
        step_(by_rows_ ? lanes_ : 1),
        span_(frame.size(kernel_.group_span)),
        part_(frame, ceil_divide(frame.extent(Dim::kElement), span_)),
        begin_(part_.group * span_),
        end_(min(begin_ + span_, frame.extent(Dim::kElement))),
        passes_(reduction_passes(kernel_)),
        analysis_(kernel_.exprs, kernel_.vector),
        origin_(frame, analysis_),
        in_part_(origin_.at(Dim::kBatch, part_.number)) {}

  void emit() {
    if (!by_rows_ && kernel_.kept_length > 0) {
      sweep_columns();
      return;
    }
    plan_passes();
    start_column_sums();
    walk(in_part_, Dim::kElement, begin_, end_, by_rows_ ? 1 : lanes_, [&](Point& result, const Val& at) {
      for (std::size_t pass = 0; pass < passes_.size(); ++pass) run_pass(pass, result, at);
      if (!column_sums_.empty()) add_to_column_sums(result);
      result.store(result_stores(kernel_));
    });
    store_column_sums();
  }

 private:
  void start_column_sums() {
    for (const Store& store : kernel_.stores) {
      if (!store.is_column_sum) continue;
      const ScratchArray sums(cpu_, compute_type(store.dtype), kernel_.kept_length);
      sums.fill(part_.begin, part_.end, lanes_, 0);
      column_sums_.emplace_back(store, sums);
    }
  }

  void add_to_column_sums(const Point& row) const {
    walk(row, Dim::kReduced, part_.begin, part_.end, lanes_, [&](Point& point, const Val& at) {
      for (const auto& [store, sums] : column_sums_)
        sums.put(at, sums.get(at, lanes_) + broadcast(point[store.value], lanes_));
    });
  }

  void store_column_sums() const {
    for (const std::pair<Store, ScratchArray>& sum : column_sums_) {
      walk(origin_.at(Dim::kBatch, part_.group), Dim::kReduced, part_.begin, part_.end, lanes_,
           [&](Point& point, const Val& at) {
             point.define(sum.first.value, sum.second.get(at, lanes_));
             point.store({&sum.first, 1});
           });
    }
  }

  void plan_passes() {
    const std::vector<Expr>& exprs = kernel_.exprs;
    std::vector<std::size_t> first_pass(exprs.size(), passes_.size());
    int room = kernel_.kept_length > 0 ? kMostKeptItemBytes : 0;
    work_.resize(passes_.size());
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      std::vector<bool> needed(exprs.size());
      for (const ExprId root : roots_of(passes_[pass].stores)) needed[root] = true;
      for (const ExprId reduction : passes_[pass].reductions) needed[exprs[reduction].operands[0]] = true;
      for (auto id = static_cast<ExprId>(exprs.size()); id-- > 0;) {
        if (!needed[id] || !analysis_.depends_on(id, Dim::kReduced)) continue;
        const Type type = compute_type(exprs[id].dtype);
        const bool is_costly = cost_of(exprs[id]) >= kLeastKeptCost && analysis_.pattern(id) == LanePattern::kVarying;
        if (first_pass[id] < pass && is_costly && !kept_.contains(id) && ScratchArray::item_bytes(type) <= room) {
          room -= ScratchArray::item_bytes(type);
          kept_.try_emplace(id, cpu_, type, kernel_.kept_length);
          work_[first_pass[id]].kept.push_back(id);
        }
        if (kept_.contains(id)) {
          work_[pass].recalled.push_back(id);
          continue;
        }
        first_pass[id] = std::min(first_pass[id], pass);
        if (exprs[id].kind == ExprKind::kLoad) work_[pass].loads.push_back(id);
        for (const ExprId operand : exprs[id].operands) needed[operand] = true;
      }
    }
  }

  // A lookup cannot be evaluated ahead of its row, since it may need that row's reductions.
  [[nodiscard]] bool fetches_ahead(std::size_t pass) const {
    return by_rows_ && pass == 1 && !kernel_.has(ExprKind::kLookup);
  }

  // While the second pass computes, memory would be idle. It fetches what the first pass will read in the next row.
  void fetch_ahead(const Point& next_row, const Val& at) {
    Point ahead = next_row.at(Dim::kReduced, at);
    for (const ExprId id : work_[0].loads) {
      const Expr& load = kernel_.exprs[id];
      const ExprId index = load.operands[0];
      if (analysis_.pattern(index) != LanePattern::kContiguous || !analysis_.depends_on(index, Dim::kElement)) continue;
      for (int byte = 0; byte < lanes_ * item_size(load.dtype); byte += kCacheLineBytes) {
        cpu_.prefetch({frame_.buffer(load.immediate) + byte, ahead[index], item_size(load.dtype)});
      }
    }
  }

  // Decoding leaves too few loads in flight for the hardware to keep ahead, and it stops at the end of each page.
  void fetch_later_blocks(Point& point) {
    for (const ExprId id : work_[0].loads) {
      const Expr& load = kernel_.exprs[id];
      const ExprId index = load.operands[0];
      if (analysis_.pattern(index) != LanePattern::kContiguous) continue;
      cpu_.prefetch({frame_.buffer(load.immediate) + kBlockBytesAhead, point[index], item_size(load.dtype)});
    }
  }

  void run_pass(std::size_t pass, Point& result, const Val& row) {
    const PassWork& work = work_[pass];
    const Accumulators accumulators(frame_, passes_[pass]);
    accumulators.hoist(result);
    const Point next_row = in_part_.at(Dim::kElement, row + 1);
    const bool decodes = std::ranges::any_of(kernel_.exprs, reads_codes);
    const VectorVisitor visit = [&](Point& point, const Val& at, const Vals& so_far) {
      if (fetches_ahead(pass)) fetch_ahead(next_row, at);
      if (!by_rows_ && decodes) fetch_later_blocks(point);
      for (const ExprId id : work.recalled) point.define(id, kept_.at(id).get(at, lanes_));
      for (const ExprId id : work.kept) kept_.at(id).put(at, broadcast(point[id], lanes_));
      return accumulators.visit(so_far, {&point, 1});
    };

    const Vals identity = accumulators.identity(lanes_);
    using Reducer = std::function<Vals(const Val& begin, const Val& end)>;
    const auto in_blocks = [&](std::int64_t vectors, Reducer inner) -> Reducer {
      return [&, block = vectors * step_, inner = std::move(inner)](const Val& begin, const Val& end) {
        return cpu_.loop(begin, end, block, identity, [&](const Val& at, const Vals& so_far) {
          return accumulators.combine({so_far, inner(at, min(at + block, end))});
        });
      };
    };
    Reducer reduce = [&](const Val& begin, const Val& end) {
      return walk(result, Dim::kReduced, begin, end, step_, identity, visit);
    };
    const bool has_several = passes_.size() > 1;
    // Each point of a quantized product is a block already.
    if (!identity.empty() && (has_several || !decodes)) reduce = in_blocks(kBlockVectors, reduce);
    if (!identity.empty() && has_several) reduce = in_blocks(kBlockVectors * kBlocksInALargeOne, reduce);
    const Vals state = reduce(part_.begin, part_.end);
    accumulators.define(result, by_rows_ ? accumulators.fold_lanes(state) : state);
  }

  // Going down one vector of columns after another would use a little of each page. So the running results of all the
  // workgroup's columns wait in scratch, and memory is read in its own order.
  void sweep_columns() {
    const Accumulators accumulators(frame_, passes_.front());
    const Vals identity = accumulators.identity(lanes_);
    const ColumnStates running(cpu_, identity, lanes_, kernel_.kept_length, begin_);
    const ColumnStates totals(cpu_, identity, lanes_, kernel_.kept_length, begin_);
    const auto take_rows = [&](const Val& row) {
      walk(in_part_, Dim::kElement, begin_, end_, lanes_, [&](Point& result, const Val& column) {
        accumulators.hoist(result);
        running.put(column, walk(result, Dim::kReduced, row, min(row + kRowsAtOnce, part_.end), 1, running.get(column),
                                 [&](Point& point, const Val&, const Vals& so_far) {
                                   return accumulators.visit(so_far, {&point, 1});
                                 }));
      });
    };

    cpu_.loop(begin_, end_, lanes_, [&](const Val& column) {
      running.put(column, identity);
      totals.put(column, identity);
    });
    cpu_.loop(part_.begin, part_.end, kBlockVectors, [&](const Val& first) {
      cpu_.loop(first, min(first + kBlockVectors, part_.end), kRowsAtOnce, take_rows);
      cpu_.loop(begin_, end_, lanes_, [&](const Val& column) {
        totals.put(column, accumulators.combine({totals.get(column), running.get(column)}));
        running.put(column, identity);
      });
    });
    walk(in_part_, Dim::kElement, begin_, end_, lanes_, [&](Point& result, const Val& column) {
      accumulators.define(result, totals.get(column));
      result.store(result_stores(kernel_));
    });
  }

  CpuBuilder& cpu_;
  const Frame& frame_;
  const KernelDescription& kernel_;
  bool by_rows_;
  int lanes_;
  int step_;  // Along the reduced dimension.
  Val span_;
  ReductionPart part_;
  Val begin_;  // Of the workgroup's results.
  Val end_;
  std::vector<ReductionPass> passes_;
  std::vector<PassWork> work_;
  std::map<ExprId, ScratchArray> kept_;
  std::vector<std::pair<Store, ScratchArray>> column_sums_;
  LaneAnalysis analysis_;
  Point origin_;
  Point in_part_;
};

}  // namespace

void emit_cpu_reduction(CpuBuilder& cpu, const Frame& frame) { CpuReduction(cpu, frame).emit(); }

}  // namespace sinter::codegen
