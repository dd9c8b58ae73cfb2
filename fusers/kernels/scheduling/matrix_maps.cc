#include <algorithm>

#include "fusers/kernels/scheduling/tensor_maps.h"
#include "ir/lanes.h"

namespace sinter {
namespace {

// What the index gains for each step along `dim`, if that is the same everywhere.
std::optional<std::int64_t> stride_along(const std::vector<Expr>& exprs, const LaneAnalysis& analysis, ExprId index,
                                         Dim dim) {
  const Expr& expr = exprs[index];
  if (!analysis.depends_on(index, dim)) return 0;
  if (expr.kind == ExprKind::kDimension) return 1;
  if (expr.kind != ExprKind::kSum) return std::nullopt;
  std::int64_t stride = 0;
  for (std::size_t term = 0; term < expr.operands.size(); ++term) {
    if (!analysis.depends_on(expr.operands[term], dim)) continue;
    if (exprs[expr.operands[term]].kind != ExprKind::kDimension) return std::nullopt;
    stride += expr.sizes[term].value;
  }
  return stride;
}

}  // namespace

std::optional<MatrixMap> map_matrices(const KernelDraft& draft, ExprId operand, Dim outer, Dim summed) {
  constexpr int kAlignment = TensorMap::kAlignment;
  const std::vector<Expr>& exprs = draft.kernel.exprs;
  const Expr& load = exprs[operand];
  if (load.kind != ExprKind::kLoad || !is_half(load.dtype)) return std::nullopt;
  const ExprId index = load.operands[0];
  for (const auto& [fast, slow] : {std::pair(summed, outer), std::pair(outer, summed)}) {
    const LaneAnalysis analysis(exprs, {fast, kAlignment});
    if (!analysis.is_aligned(index) || stride_along(exprs, analysis, index, fast) != 1) continue;
    const std::int64_t lines = draft.extent(slow);
    const std::int64_t stride = lines == 1 ? kAlignment : stride_along(exprs, analysis, index, slow).value_or(0);
    const std::int64_t span = ((lines - 1) * stride) + draft.extent(fast);
    const std::int64_t starts = ((draft.buffers[load.immediate].bytes / TensorMap::kItemBytes - span) / kAlignment) + 1;
    if (stride <= 0 || std::max({lines, draft.extent(fast), starts}) > kMostMapExtent) continue;
    TensorMap map{.buffer = static_cast<std::uint32_t>(load.immediate)};
    std::ranges::copy(std::array{draft.extent(fast), lines, starts}, map.extents.begin());
    std::ranges::copy(std::array<std::int64_t, 2>{stride, kAlignment}, map.strides.begin());
    return MatrixMap{map, fast};
  }
  return std::nullopt;
}

}  // namespace sinter
