#include "fusers/kernels/scheduling/vectorization.h"

#include <algorithm>
#include <limits>

#include "ir/lanes.h"

namespace sinter {
namespace {

// Beyond this the code grows faster than the memory traffic shrinks.
constexpr int kMostGpuLanes = 8;
// A buffer this many times smaller than the largest stays in cache, and has no say in the vector width.
constexpr std::int64_t kSmallBufferRatio = 16;
// The index arithmetic and loop overhead of one vector, in the units of `access_cost`.
constexpr double kVectorOverhead = 2;
// In a shorter row, the edges are most of the work.
constexpr std::int64_t kFewestPeeledVectors = 4;
constexpr std::size_t kMostAnchorsTried = 4;

// Roughly the number of passes through the memory pipeline for one vector.
double access_cost(const LaneAnalysis& analysis, const Access& access, const Target& target) {
  const int lanes = analysis.vector().lanes;
  const LanePattern pattern = analysis.pattern(access.index);
  if (pattern == LanePattern::kUniform) return 1;
  if (target.kind == DeviceKind::kCpu) return analysis.step(access.index) ? 1 : lanes;
  // A subgroup covers one cache line a pass when its threads are four bytes apart.
  const double passes = std::max(1.0, lanes * item_size(access.dtype) / 4.0);
  if (analysis.is_aligned(access.index)) return passes;
  const bool realigned = analysis.vector().is_peeled() && pattern == LanePattern::kContiguous && !access.is_store;
  return realigned ? passes + 1 : passes * lanes;  // A second load finds its lines fetched by the first.
}

double cost_per_point(const KernelDraft& draft, std::span<const Access> accesses, Vectorization vector,
                      const Target& target) {
  const LaneAnalysis analysis(draft.kernel.exprs, vector);
  double cost = kVectorOverhead;
  for (const Access& access : accesses) cost += access_cost(analysis, access, target);
  return cost / vector.lanes;
}

// Whether an index has a term that follows `dim` in steps of one, if only between the carries of a remainder.
bool follows(const std::vector<Expr>& exprs, ExprId index, Dim dim) {
  const Expr& expr = exprs[index];
  switch (expr.kind) {
    case ExprKind::kDimension:
      return static_cast<Dim>(expr.immediate) == dim;
    case ExprKind::kRemainder:
    case ExprKind::kClamp:
      return follows(exprs, expr.operands[0], dim);
    case ExprKind::kSum:
      for (std::size_t term = 0; term < expr.operands.size(); ++term) {
        if (std::abs(expr.sizes[term].value) == 1 && follows(exprs, expr.operands[term], dim)) return true;
      }
      return false;
    default:
      return false;
  }
}

// Those that have a say in the vector width.
std::vector<Access> large_ones(std::span<const Access> accesses) {
  std::int64_t largest = 0;
  for (const Access& access : accesses) largest = std::max(largest, access.bytes);
  std::vector<Access> large;
  std::ranges::copy_if(accesses, std::back_inserter(large),
                       [&](const Access& access) { return access.bytes * kSmallBufferRatio >= largest; });
  return large;
}

}  // namespace

std::vector<Access> loads_of(const KernelDraft& draft, std::span<const ExprId> roots) {
  const std::vector<Expr>& exprs = draft.kernel.exprs;
  std::vector<bool> needed(exprs.size());
  for (const ExprId root : roots) needed[root] = true;
  std::vector<Access> loads;
  for (std::size_t id = exprs.size(); id-- > 0;) {
    const Expr& expr = exprs[id];
    if (!needed[id] || expr.kind == ExprKind::kProduct || expr.kind == ExprKind::kScore) continue;
    for (const ExprId operand : expr.operands) needed[operand] = true;
    if (expr.kind == ExprKind::kLoad)
      loads.push_back({expr.operands[0], expr.dtype, draft.buffers[expr.immediate].bytes});
  }
  return loads;
}

std::vector<Access> accesses_of(const KernelDraft& draft) {
  std::vector<ExprId> values;
  values.reserve(draft.kernel.stores.size());
  for (const Store& store : draft.kernel.stores) values.push_back(store.value);
  std::vector<Access> accesses = loads_of(draft, values);
  for (const Store& store : draft.kernel.stores) {
    accesses.push_back({store.index, store.dtype, draft.buffers[store.buffer].bytes, true});
  }
  return accesses;
}

std::set<std::int64_t> axis_strides(const KernelDraft& draft) {
  const std::vector<Expr>& exprs = draft.kernel.exprs;
  const std::int64_t elements = draft.extent(Dim::kElement);
  std::set<std::int64_t> strides{elements};
  for (const Expr& expr : exprs) {
    const bool finds_axis = expr.kind == ExprKind::kQuotient && exprs[expr.operands[0]].kind == ExprKind::kDimension;
    if (finds_axis && elements % expr.sizes[0].value == 0) strides.insert(expr.sizes[0].value);
  }
  return strides;
}

Dim contiguous_dim(const KernelDraft& draft, std::span<const Access> accesses, std::initializer_list<Dim> dims) {
  const auto contiguous_bytes = [&](Dim dim) {
    std::int64_t bytes = draft.extent(dim) == 1 ? -1 : 0;
    for (const Access& access : accesses) bytes += follows(draft.kernel.exprs, access.index, dim) ? access.bytes : 0;
    return bytes;
  };
  return *std::ranges::max_element(dims, {}, contiguous_bytes);
}

Vectorization vectorize(const KernelDraft& draft, std::span<const Access> accesses, Dim dim, int most,
                        const Target& target) {
  Vectorization best{dim, 1};
  double best_cost = std::numeric_limits<double>::infinity();
  for (int lanes = most; lanes >= 1; lanes /= 2) {
    if (const double cost = cost_per_point(draft, accesses, {dim, lanes}, target); cost < best_cost) {
      best.lanes = lanes;
      best_cost = cost;
    }
  }
  return best;
}

Vectorization peel_if_cheaper(const KernelDraft& draft, std::span<const Access> accesses, Vectorization plain,
                              int lanes, const Target& target) {
  const std::int64_t length = draft.extent(Dim::kReduced);
  if (lanes == 1 || length < kFewestPeeledVectors * lanes) return plain;
  const double edge_share = 2.0 * lanes / static_cast<double>(length);
  const double edge_cost = edge_share * cost_per_point(draft, accesses, {Dim::kReduced, 1}, target);
  // With an anchor that names no expression, an index is contiguous only if it is so wherever a vector starts.
  const auto nowhere = static_cast<ExprId>(draft.kernel.exprs.size());
  const LaneAnalysis unaligned(draft.kernel.exprs, {Dim::kReduced, lanes, nowhere});

  Vectorization best = plain;
  double best_cost = cost_per_point(draft, accesses, plain, target);
  std::vector<ExprId> tried;
  for (const Access& access : large_ones(accesses)) {
    const bool is_new = std::ranges::count(tried, access.index) == 0 && tried.size() < kMostAnchorsTried;
    if (!is_new || unaligned.pattern(access.index) != LanePattern::kContiguous) continue;
    tried.push_back(access.index);
    const Vectorization peeled{Dim::kReduced, lanes, access.index};
    if (const double cost = cost_per_point(draft, accesses, peeled, target) + edge_cost; cost < best_cost) {
      best = peeled;
      best_cost = cost;
    }
  }
  return best;
}

bool has_plain_vectors(const KernelDraft& draft, std::span<const Access> accesses, int lanes) {
  const LaneAnalysis analysis(draft.kernel.exprs, {Dim::kElement, lanes});
  return std::ranges::all_of(large_ones(accesses),
                             [&](const Access& access) { return analysis.is_aligned(access.index); });
}

int widest_gpu_lanes(std::span<const Access> accesses, const Target& target) {
  int lanes = kMostGpuLanes;
  for (const Access& access : large_ones(accesses))
    lanes = std::min(lanes, target.vector_bytes / item_size(access.dtype));
  return lanes;
}

}  // namespace sinter
