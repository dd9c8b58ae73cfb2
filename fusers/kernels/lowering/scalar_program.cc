#include "fusers/kernels/lowering/scalar_program.h"

#include <algorithm>

#include "runtime/alignment.h"
#include "runtime/backend.h"

namespace sinter {

ScalarProgram empty_like(const ScalarProgram& source, const PerDim<std::int64_t>& extents) {
  return {.buffers = source.buffers, .extents = extents};
}

PerDim<ExprId> coordinates_of(ScalarProgram& program) {
  PerDim<ExprId> coordinates;
  for (const Dim dim : kDims) {
    coordinates[dim] = program.algebra.dimension(dim, program.extents[dim]);
  }
  return coordinates;
}

ExprId value_to_store(const IndexAlgebra& algebra, ExprId value) {
  const Expr& expr = algebra.exprs()[value];
  return expr.kind == ExprKind::kRound ? expr.operands[0] : value;
}

std::uint32_t add_scratch(std::vector<Binding>& buffers, std::int64_t bytes) {
  buffers.push_back({Binding::Kind::kScratch, scratch_end(buffers), bytes});
  return static_cast<std::uint32_t>(buffers.size() - 1);
}

std::int64_t scratch_end(const std::vector<Binding>& buffers) {
  std::int64_t end = 0;
  for (const Binding& buffer : buffers) {
    if (buffer.kind == Binding::Kind::kScratch) end = std::max(end, buffer.index + buffer.bytes);
  }
  return static_cast<std::int64_t>(align_to(end, kBufferAlignment));
}

}  // namespace sinter
