// A scatter: one stage fills the result with the old value, and the next writes the updates over it. If the old value
// is in memory that the result can take, the first is not launched, and the scatter costs only as much as its updates.
#include <algorithm>
#include <utility>

#include "fusers/kernels/lowering/stages.h"

namespace sinter {
namespace {

KernelDraft draft_writes(const Stages& stages, const Lines& given, const Array& indices, const Array& updates) {
  const Lines lines = lines_of(stages.core());
  Stage stage(stages, given.elements());
  IndexAlgebra& algebra = stage.algebra();
  const auto [outer, number, inner] = stage.coordinates(given);
  const ExprId index = stage.read(indices, number);
  const std::uint32_t check = stage.buffer({Binding::Kind::kCheck, std::ssize(stages.segment.checks) - 1});
  const ExprId coordinate = algebra.lookup(index, lines.length, check);
  ExprId value = algebra.value(
      {ExprKind::kChecked, updates.dtype, {}, {stage.read(updates, stage.along(Dim::kElement)), coordinate}});
  if (given.length > 1) {
    const ExprId next = algebra.scale_add(number, 1, algebra.constant(1));
    const ExprId is_equal =
        stage.apply(Op::kEqual, boolean, {index, stage.read(indices, algebra.clamp(next, given.length))});
    const ExprId is_overwritten = stage.apply(Op::kAnd, boolean, {stage.below(next, given.length), is_equal});
    value = stage.guarded(value, stage.apply(Op::kNot, boolean, {is_overwritten}));
  }
  stage.write(stages.result(), stage.position(lines, outer, coordinate, inner), value);
  return stage.draft();
}

// The input that holds the old value just as the result is to, if one does.
std::optional<Binding> copied_input(const Stages& stages) {
  Stage stage(stages, stages.core().elements());
  const ExprId position = stage.along(Dim::kElement);
  const ExprId value = stage.read(stages.operand(0), position);
  const Expr& load = stage.algebra().exprs()[value];
  if (load.kind != ExprKind::kLoad || load.operands[0] != position) return std::nullopt;
  return Binding{Binding::Kind::kInput, static_cast<std::int64_t>(load.immediate)};  // Inputs are numbered first.
}

}  // namespace

void add_scatter(Stages& stages) {
  Lines given = lines_of(stages.core());
  given.length = stages.graph.operand(stages.core(), 1).elements();
  KernelDraft writes = draft_writes(stages, given, stages.operand(1), stages.operand(2));

  if (const std::optional<Binding> old = copied_input(stages)) {
    // What is made from the old value is set aside first, so that the writes cannot race with the reads.
    if (std::ranges::any_of(writes.buffers, [&](const Binding& buffer) { return fields(buffer) == fields(*old); })) {
      const Array indices = stages.allocate(i64, given.length);
      const Array updates = stages.allocate(stages.core().dtype, given.elements());
      stages.add_copy(stages.operand(1), indices, given.length);
      stages.add_copy(stages.operand(2), updates, given.elements());
      writes = draft_writes(stages, given, indices, updates);
    }
    stages.copy = stages.drafts.size();
  }
  stages.add_copy(stages.operand(0), stages.result(), stages.core().elements());
  stages.add(std::move(writes));
}

}  // namespace sinter
