#include "fusers/kernels/splitting.h"

#include <utility>
#include <vector>

#include "fusers/kernels/scheduling.h"
#include "runtime/backend.h"

namespace sinter {
namespace {

class Splitter {
 public:
  Splitter(ScalarProgram program, const KernelDescription& scheduled)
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
    KernelDraft partial = make_draft(program_);
    KernelDescription& kernel = partial.kernel;
    std::tie(kernel.schedule, kernel.vector, kernel.threads, kernel.part_span, kernel.group_span, kernel.groups) =
        std::tie(scheduled_.schedule, scheduled_.vector, scheduled_.threads, scheduled_.part_span,
                 scheduled_.group_span, scheduled_.groups);

    program_.stores = std::move(final_stores);
    program_.extents[Dim::kBatch] = 1;
    program_.extents[Dim::kReduced] = parts();
    return {std::move(partial), make_draft(program_), scratch_bytes_};
  }

 private:
  [[nodiscard]] std::int64_t parts() const { return scheduled_.extents[Dim::kBatch].value; }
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
    const DType own = algebra_.exprs()[reduction].dtype;
    const DType dtype = is_half(own) ? f32 : own;
    const auto buffer = static_cast<std::uint32_t>(program_.buffers.size());
    const std::int64_t bytes = parts() * results() * item_size(dtype);
    program_.buffers.push_back({Binding::Kind::kScratch, scratch_bytes_, bytes});
    scratch_bytes_ += round_up(bytes, kBufferAlignment);
    partial_stores_.push_back({buffer, dtype, partial_index(Dim::kBatch), reduction});
    return algebra_.value({ExprKind::kLoad, dtype, {}, {partial_index(Dim::kReduced)}, {}, buffer});
  }

  // The partial results are laid out like the input, so both kernels vectorize the same way.
  ExprId partial_index(Dim along) {
    const ExprId part = algebra_.dimension(along, parts());
    const ExprId result = algebra_.dimension(Dim::kElement, results());
    return scheduled_.schedule == Schedule::kRow ? algebra_.scale_add(result, parts(), part)
                                                 : algebra_.scale_add(part, results(), result);
  }

  ScalarProgram program_;
  IndexAlgebra& algebra_;
  const KernelDescription& scheduled_;
  std::vector<ExprId> rewritten_;
  std::vector<Store> partial_stores_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace

SplitReduction split_reduction(ScalarProgram program, const KernelDescription& scheduled) {
  return Splitter(std::move(program), scheduled).run();
}

}  // namespace sinter
