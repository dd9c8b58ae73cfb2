#include "fusers/kernels/rewriting/splitting.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "fusers/kernels/rewriting/substitution.h"
#include "fusers/kernels/scheduling/scheduling.h"

namespace sinter {
namespace {

// A multiple of every GPU tile's depth.
constexpr std::int64_t kDepthStep = 64;

// Partial results are not rounded.
DType partial_dtype(DType dtype) { return is_half(dtype) ? f32 : dtype; }

// A draft of a program that has changed only in its stores since `scheduled` was made from it.
KernelDraft draft_like(const KernelDraft& scheduled, const ScalarProgram& program) {
  KernelDraft draft = make_draft(program);
  KernelDescription& kernel = draft.kernel;
  const auto schedule_of = [](auto& k) {
    return std::tie(k.schedule, k.vector, k.threads, k.part_span, k.group_span, k.kept_length, k.groups);
  };
  schedule_of(kernel) = schedule_of(scheduled.kernel);
  if (kernel.vector.is_peeled()) {
    kernel.vector.anchor =
        std::ranges::find(draft.origins, scheduled.origins[kernel.vector.anchor]) - draft.origins.begin();
  }
  return draft;
}

class Splitter {
 public:
  Splitter(ScalarProgram program, const KernelDraft& scheduled)
      : program_(std::move(program)), algebra_(program_.algebra), scheduled_(scheduled) {}

  SplitReduction run() && {
    std::vector<Store> final_stores;
    rewrite_reductions();
    for (Store store : program_.stores) {
      if (store.at_every_point) {
        partial_stores_.push_back(store);
      } else {
        store.value = rewritten_[store.value];
        final_stores.push_back(store);
      }
    }

    program_.stores = std::move(partial_stores_);
    program_.extents[Dim::kBatch] = parts();
    KernelDraft partial = draft_like(scheduled_, program_);

    program_.stores = std::move(final_stores);
    program_.extents[Dim::kBatch] = 1;
    program_.extents[Dim::kReduced] = parts();
    return {std::move(partial), make_draft(program_), scratch_end(program_.buffers)};
  }

 private:
  [[nodiscard]] std::int64_t parts() const { return scheduled_.extent(Dim::kBatch); }
  [[nodiscard]] std::int64_t results() const { return program_.extents[Dim::kElement]; }

  // Gives every expression a twin in which reductions run over the partial results.
  void rewrite_reductions() {
    const std::size_t count = algebra_.exprs().size();
    for (ExprId id = 0; id < count; ++id) {
      Expr expr = algebra_.exprs()[id];
      if (expr.kind != ExprKind::kReduce) {
        for (ExprId& operand : expr.operands) operand = rewritten_[operand];
      } else if (expr.operands.size() == 1) {
        expr.operands = {hand_over(id)};
        expr.immediate = 0;
      } else {
        const ExprId value = expr.operands[0];
        const Op extreme = expr.op == Op::kArgMax ? Op::kMax : Op::kMin;
        const ExprId best = algebra_.value({ExprKind::kReduce, algebra_.exprs()[value].dtype, extreme, {value}});
        expr.operands = {hand_over(best), hand_over(id)};
      }
      rewritten_.push_back(algebra_.value(std::move(expr)));
    }
  }

  // Has the first kernel store a reduction's partial results, and returns the second kernel's load of them.
  ExprId hand_over(ExprId reduction) {
    const DType dtype = partial_dtype(algebra_.exprs()[reduction].dtype);
    const std::uint32_t buffer = add_scratch(program_.buffers, parts() * results() * item_size(dtype));
    partial_stores_.push_back({buffer, dtype, partial_index(Dim::kBatch), reduction});
    return algebra_.value({ExprKind::kLoad, dtype, {}, {partial_index(Dim::kReduced)}, {}, buffer});
  }

  // The partial results are laid out like the input, so both kernels vectorize the same way.
  ExprId partial_index(Dim along) {
    const ExprId part = algebra_.dimension(along, parts());
    const ExprId result = algebra_.dimension(Dim::kElement, results());
    return scheduled_.kernel.schedule == Schedule::kRow ? algebra_.scale_add(result, parts(), part)
                                                        : algebra_.scale_add(part, results(), result);
  }

  ScalarProgram program_;
  IndexAlgebra& algebra_;
  const KernelDraft& scheduled_;
  std::vector<ExprId> rewritten_;
  std::vector<Store> partial_stores_;
};

}  // namespace

SplitReduction split_matmul(const ScalarProgram& program, std::int64_t parts) {
  const auto [batch, rows, columns, depth, inner] = program.extents.values;
  const std::int64_t span = round_up(ceil_divide(depth, parts), kDepthStep);
  parts = ceil_divide(depth, span);
  const std::int64_t results = batch * rows * columns;
  const std::vector<Expr>& exprs = program.algebra.exprs();
  std::vector<ExprId> products;

  ScalarProgram partial = empty_like(program, grid_of(parts * batch, rows, columns, span));
  {
    IndexAlgebra& algebra = partial.algebra;
    const PerDim<ExprId> own = coordinates_of(partial);
    const ExprId step = algebra.scale_add(algebra.quotient(own[Dim::kBatch], batch), span, own[Dim::kReduced]);
    PerDim<ExprId> at = own;
    at[Dim::kBatch] = algebra.remainder(own[Dim::kBatch], batch);
    at[Dim::kReduced] = algebra.clamp(step, depth);
    Substitution in_part(program.algebra, algebra, at);
    const ExprId row = algebra.scale_add(own[Dim::kBatch], rows, own[Dim::kRow]);
    for (ExprId id = 0; id < exprs.size(); ++id) {
      if (exprs[id].kind != ExprKind::kProduct) continue;
      products.push_back(id);
      Expr product = exprs[id];
      const ExprId zero = algebra.value({ExprKind::kConstant, product.dtype});
      for (ExprId& operand : product.operands)
        operand = algebra.select(algebra.below(step, depth), in_part(operand), zero);
      const DType dtype = partial_dtype(product.dtype);
      partial.stores.push_back({add_scratch(partial.buffers, parts * results * item_size(dtype)), dtype,
                                algebra.scale_add(row, columns, own[Dim::kElement]), algebra.value(product)});
    }
  }

  ScalarProgram combining = empty_like(partial, grid_of(1, 1, results, parts));
  IndexAlgebra& algebra = combining.algebra;
  const PerDim<ExprId> own = coordinates_of(combining);
  const ExprId result = own[Dim::kElement];
  const ExprId row = algebra.quotient(result, columns);
  Substitution epilogue(program.algebra, algebra,
                        {{algebra.quotient(row, rows), algebra.remainder(row, rows), algebra.remainder(result, columns),
                          own[Dim::kReduced]}});
  const ExprId place = algebra.scale_add(own[Dim::kReduced], results, result);
  for (std::size_t i = 0; i < products.size(); ++i) {
    const ExprId term =
        algebra.value({ExprKind::kLoad, partial.stores[i].dtype, {}, {place}, {}, partial.stores[i].buffer});
    epilogue.define(products[i], algebra.value({ExprKind::kReduce, exprs[products[i]].dtype, Op::kSum, {term}}));
  }
  for (const Store& store : program.stores) combining.stores.push_back(epilogue(store));
  return {make_draft(partial), make_draft(combining), scratch_end(partial.buffers)};
}

SplitReduction split_reduction(ScalarProgram program, const KernelDraft& scheduled) {
  return Splitter(std::move(program), scheduled).run();
}

SplitColumnSums split_column_sums(ScalarProgram program, const KernelDraft& scheduled) {
  const std::int64_t parts = scheduled.kernel.groups.value * scheduled.kernel.threads.along_elements;
  const std::int64_t length = program.extents[Dim::kReduced];
  program.extents[Dim::kBatch] = parts;
  ScalarProgram combining = empty_like(program, grid_of(1, 1, length, parts));
  const PerDim<ExprId> row = coordinates_of(program);
  const PerDim<ExprId> column = coordinates_of(combining);
  IndexAlgebra& algebra = combining.algebra;
  const ExprId place = algebra.scale_add(column[Dim::kReduced], length, column[Dim::kElement]);

  for (Store& store : program.stores) {
    if (!store.is_column_sum) continue;
    const DType dtype = partial_dtype(store.dtype);
    const std::uint32_t buffer = add_scratch(program.buffers, parts * length * item_size(dtype));
    const ExprId term = algebra.value({ExprKind::kLoad, dtype, {}, {place}, {}, buffer});
    const ExprId sum = algebra.value({ExprKind::kReduce, store.dtype, Op::kSum, {term}});
    combining.stores.push_back({store.buffer, store.dtype, column[Dim::kElement], sum});
    store.buffer = buffer;
    store.dtype = dtype;
    store.index = program.algebra.scale_add(row[Dim::kBatch], length, row[Dim::kReduced]);
  }
  combining.buffers = program.buffers;
  return {draft_like(scheduled, program), std::move(combining)};
}

}  // namespace sinter
