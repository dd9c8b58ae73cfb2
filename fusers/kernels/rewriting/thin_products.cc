#include "fusers/kernels/rewriting/thin_products.h"

#include <utility>
#include <vector>

#include "fusers/kernels/rewriting/substitution.h"
#include "fusers/kernels/scheduling/vectorization.h"

namespace sinter {
namespace {

// Each line of the thin operand widens the large one's elements again, and reads them again from cache.
constexpr std::int64_t kMostLines = 4;
constexpr std::int64_t kMostLinesBesideTensorCores = 2;

bool is_thin(const KernelDraft& draft, Dim thin, Dim wide, const DeviceProperties& device) {
  if (draft.extent(thin) == 1) return true;
  const Expr& product = draft.kernel.exprs[draft.kernel.product()];
  if (draft.extent(thin) > most_thin_lines(product.dtype, device)) return false;
  // Only in a row kernel can the results that read the same elements be neighbours.
  const std::vector<Access> loads = loads_of(draft, {&product.operands[wide == Dim::kRow ? 0 : 1], 1});
  return contiguous_dim(draft, loads, {wide, Dim::kReduced}) == Dim::kReduced;
}

}  // namespace

std::int64_t most_thin_lines(DType dtype, const DeviceProperties& device) {
  if (device.target.kind == DeviceKind::kCpu) return 0;
  return device.target.kind == DeviceKind::kCuda && is_half(dtype) ? kMostLinesBesideTensorCores : kMostLines;
}

std::optional<ScalarProgram> thin_product_as_reduction(const ScalarProgram& program, const KernelDraft& draft,
                                                       const DeviceProperties& device) {
  const std::vector<Expr>& exprs = program.algebra.exprs();
  if (device.target.kind == DeviceKind::kCpu || !draft.kernel.has(ExprKind::kProduct)) return std::nullopt;
  const auto [batch, rows, columns, depth, inner] = program.extents.values;
  Dim thin = rows <= columns ? Dim::kRow : Dim::kElement;
  Dim wide = rows <= columns ? Dim::kElement : Dim::kRow;
  if (!is_thin(draft, thin, wide, device)) std::swap(thin, wide);
  if (!is_thin(draft, thin, wide, device)) return std::nullopt;

  ScalarProgram summed = empty_like(program, grid_of(1, 1, batch * rows * columns, depth));
  IndexAlgebra& algebra = summed.algebra;
  PerDim<ExprId> at = coordinates_of(summed);
  const ExprId result = at[Dim::kElement];
  const ExprId line = algebra.quotient(result, program.extents[thin]);
  at[thin] = algebra.remainder(result, program.extents[thin]);
  at[wide] = algebra.remainder(line, program.extents[wide]);
  at[Dim::kBatch] = algebra.quotient(line, program.extents[wide]);

  Substitution moved(program.algebra, algebra, at);
  for (const ExprId id : draft.kernel.products()) {
    const Expr& product = exprs[draft.origins[id]];
    const ExprId term = algebra.value(
        {ExprKind::kApply, product.dtype, Op::kMultiply, {moved(product.operands[0]), moved(product.operands[1])}});
    Expr sum{ExprKind::kReduce, product.dtype, Op::kSum, {term}};
    sum.immediate = is_floating(sum.dtype) ? 1 : 0;
    moved.define(draft.origins[id], algebra.value(sum));
  }
  for (const Store& store : program.stores) summed.stores.push_back(moved(store));
  return summed;
}

}  // namespace sinter
