// `tril` and `triu`. They select, so a NaN outside the triangle gives 0 too.
#include <algorithm>
#include <limits>
#include <utility>

#include "sinter/linalg.h"
#include "tensor/ops/call.h"

namespace sinter {
namespace {

enum class Side : std::uint8_t { kLower, kUpper };

Tensor triangle(const Call& call, Tensor&& x, std::int64_t diagonal, Side side) {
  if (x.ndim() < 2) call.fail(ErrorCode::kShapeMismatch, "needs at least two axes");
  const Shape shape = x.shape();
  const std::int64_t rows = shape[shape.size() - 2];
  const std::int64_t columns = shape.back();
  // GPUs compare 32 bits in one instruction, and a CPU's vectors hold twice as many.
  const DType index = rows + columns <= std::numeric_limits<std::int32_t>::max() ? i32 : i64;

  const Recorder r = call.composition();
  const Tensor column = r.conform(r.iota({columns}), index, shape);
  const Tensor row = r.conform(r.iota({rows, 1}), index, shape);
  const Tensor edge = r.apply(Op::kAdd, row, argument(std::clamp(diagonal, -rows, columns)));
  Tensor kept = side == Side::kLower ? r.apply(Op::kLessEqual, column, edge) : r.apply(Op::kLessEqual, edge, column);
  return r.select(std::move(kept), std::move(x), literal(0));
}

}  // namespace

Tensor tril(Tensor x, std::int64_t diagonal, Location location) {
  const Call call("tril", location, {&x});
  return triangle(call, std::move(x), diagonal, Side::kLower);
}

Tensor triu(Tensor x, std::int64_t diagonal, Location location) {
  const Call call("triu", location, {&x});
  return triangle(call, std::move(x), diagonal, Side::kUpper);
}

}  // namespace sinter
