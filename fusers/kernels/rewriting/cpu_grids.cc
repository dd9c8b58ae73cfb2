#include "fusers/kernels/rewriting/cpu_grids.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "fusers/kernels/rewriting/substitution.h"
#include "fusers/kernels/scheduling/scheduling.h"
#include "fusers/kernels/scheduling/vectorization.h"
#include "ir/lanes.h"

namespace sinter {
namespace {

// A smaller loop takes less time than the search would.
constexpr std::int64_t kLeastElements = 1024;
// These bound the time to plan: the axes that are paired with the innermost, in a program of at most so many
// expressions.
constexpr std::size_t kMostAxesTried = 4;
constexpr std::size_t kMostExprsTurned = 512;
// Costs, in plain vector accesses. A gather costs one for each lane.
constexpr double kShuffledCost = 2;
constexpr double kTurnedCost = 3;
constexpr double kExprCost = 0.25;
constexpr double kLineCost = 4;

struct GridAxis {
  std::int64_t extent = 1;
  std::int64_t stride = 1;
};

/// The axes of a flat loop that its indices tell apart, the innermost first.
std::vector<GridAxis> axes_of(const KernelDraft& draft) {
  std::vector<GridAxis> axes;
  std::int64_t stride = 1;
  for (const std::int64_t end : axis_strides(draft)) {
    if (end % stride == 0) axes.push_back({end / stride, std::exchange(stride, end)});
  }
  return axes;
}

bool gathers(const KernelDraft& draft, int lanes) {
  const LaneAnalysis analysis(draft.kernel.exprs, {Dim::kElement, lanes});
  return !std::ranges::all_of(accesses_of(draft),
                              [&](const Access& access) { return analysis.step(access.index).has_value(); });
}

double cost_per_element(const KernelDraft& draft, int lanes) {
  const std::vector<Expr>& exprs = draft.kernel.exprs;
  const LaneAnalysis analysis(exprs, {Dim::kElement, lanes});
  const auto waste = [&](Dim dim) {
    return static_cast<double>(round_up(draft.extent(dim), lanes)) / static_cast<double>(draft.extent(dim));
  };
  double cost = 0;
  for (ExprId id = 0; id < exprs.size(); ++id) cost += analysis.depends_on(id, Dim::kElement) ? kExprCost : 0;
  for (const Access& access : accesses_of(draft)) {
    const bool is_plain = analysis.pattern(access.index) != LanePattern::kVarying;
    cost += is_plain ? 1 : (analysis.step(access.index) ? kShuffledCost : lanes);
  }
  const auto turned = static_cast<double>(transposed_loads(exprs, lanes).size());
  cost += turned * ((kTurnedCost * waste(Dim::kRow)) - lanes);
  return (cost * waste(Dim::kElement) / lanes) + (kLineCost / static_cast<double>(draft.extent(Dim::kElement)));
}

/// The loop with elements along `along`, lines along `across`, and a batch of `others`, given innermost first.
ScalarProgram in_lines(const ScalarProgram& program, GridAxis along, GridAxis across,
                       const std::vector<GridAxis>& others) {
  View batch;
  for (const GridAxis& axis : others) {
    batch.shape.insert(batch.shape.begin(), axis.extent);
    batch.strides.insert(batch.strides.begin(), axis.stride);
  }
  ScalarProgram moved = empty_like(program, grid_of(element_count(batch.shape), across.extent, along.extent, 1));
  IndexAlgebra& algebra = moved.algebra;
  PerDim<ExprId> at = coordinates_of(moved);
  const ExprId line = algebra.scale_add(at[Dim::kRow], across.stride, algebra.apply(batch, at[Dim::kBatch]));
  at[Dim::kElement] = algebra.scale_add(at[Dim::kElement], along.stride, line);
  Substitution substitute(program.algebra, algebra, at);
  for (const Store& store : program.stores) moved.stores.push_back(substitute(store));
  return moved;
}

std::optional<ScalarProgram> regrid_loop(const ScalarProgram& program, const KernelDraft& draft, int lanes) {
  const std::int64_t elements = draft.extent(Dim::kElement);
  if (elements < kLeastElements || !gathers(draft, lanes)) return std::nullopt;
  const std::vector<GridAxis> axes = axes_of(draft);
  if (axes.size() == 1) return std::nullopt;

  std::optional<ScalarProgram> best;
  double best_cost = cost_per_element(draft, lanes);
  for (int fewer = lanes / 2; fewer > 1; fewer /= 2) best_cost = std::min(best_cost, cost_per_element(draft, fewer));
  const auto still_gathers = [&](GridAxis along, GridAxis across, const std::vector<GridAxis>& others) {
    ScalarProgram moved = in_lines(program, along, across, others);
    const KernelDraft candidate = make_draft(moved);
    if (const double cost = cost_per_element(candidate, lanes); cost < best_cost) {
      best_cost = cost;
      best = std::move(moved);
    }
    return gathers(candidate, lanes);
  };

  const GridAxis inner = axes.front();
  if (!still_gathers(inner, {elements / inner.extent, inner.extent}, {})) return best;
  if (draft.kernel.exprs.size() > kMostExprsTurned) return best;
  for (std::size_t other = 1; other < std::min(axes.size(), kMostAxesTried + 1); ++other) {
    std::vector<GridAxis> others(axes.begin() + 1, axes.end());
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(other - 1));
    still_gathers(inner, axes[other], others);
    still_gathers(axes[other], inner, others);  // For a result that is stored permuted.
  }
  return best;
}

ScalarProgram transposed_matmul(const ScalarProgram& program) {
  const auto [batch, rows, columns, depth, inner] = program.extents.values;
  ScalarProgram moved = empty_like(program, grid_of(batch, columns, rows, depth));
  PerDim<ExprId> at = coordinates_of(moved);
  std::swap(at[Dim::kRow], at[Dim::kElement]);
  Substitution substitute(program.algebra, moved.algebra, at);
  const std::vector<Expr>& exprs = program.algebra.exprs();
  const auto found = std::ranges::find(exprs, ExprKind::kProduct, &Expr::kind);
  Expr product = *found;
  product.operands = {substitute(found->operands[1]), substitute(found->operands[0])};
  substitute.define(found - exprs.begin(), moved.algebra.value(std::move(product)));
  for (const Store& store : program.stores) moved.stores.push_back(substitute(store));
  return moved;
}

}  // namespace

bool is_turned_over(std::int64_t rows, std::int64_t columns, const DeviceProperties& device) {
  return device.target.kind == DeviceKind::kCpu && columns <= kMostThinRows && rows > kMostThinRows;
}

std::optional<ScalarProgram> regrid_for_cpu(const ScalarProgram& program, const KernelDraft& draft,
                                            const DeviceProperties& device) {
  if (device.target.kind != DeviceKind::kCpu) return std::nullopt;
  if (draft.kernel.has(ExprKind::kProduct)) {
    if (draft.kernel.products().size() > 1 ||
        !is_turned_over(draft.extent(Dim::kRow), draft.extent(Dim::kElement), device))
      return std::nullopt;
    return transposed_matmul(program);
  }
  if (draft.kernel.has(ExprKind::kReduce) || draft.extent(Dim::kReduced) > 1) return std::nullopt;
  return regrid_loop(program, draft, register_lanes(f32, device.target));
}

}  // namespace sinter
