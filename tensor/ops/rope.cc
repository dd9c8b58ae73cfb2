// The rotary position embedding.
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/nn.h"
#include "tensor/ops/promotion.h"

namespace sinter {
namespace {

// Checks `x`, and returns its shape with an entry for each pair.
Shape shape_of_pairs(const Call& call, const Tensor& x) {
  Shape shape = x.shape();
  if (shape.empty() || shape.back() % 2 != 0) {
    call.fail(ErrorCode::kShapeMismatch, "the input needs a last axis of even extent");
  }
  shape.back() /= 2;
  return shape;
}

// Every element is `itself * cos -+ partner * sin`, where the partner is a view. Joining two halves instead would have
// the kernel compute both at every point.
Tensor turn(const Recorder& r, Tensor&& given, Tensor cos, Tensor sin, RopePairs pairs) {
  const Tensor x = std::move(given);
  const DType dtype = floating_type(x.dtype());
  const DType working = working_type(dtype);
  if (x.size() == 0) return r.cast(x, dtype);

  // The elements as (row, member, pair) or (row, pair, member).
  const std::int64_t count = x.shape().back() / 2;
  const std::int64_t rows = x.size() / (2 * count);
  const bool halves = pairs == RopePairs::kHalves;
  const Shape grid = halves ? Shape{rows, 2, count} : Shape{rows, count, 2};
  const auto read = [&](Tensor source, std::int64_t row, std::int64_t pair, std::int64_t member, std::int64_t offset) {
    const Strides strides = halves ? Strides{row, member, pair} : Strides{row, pair, member};
    return r.reshape(r.view(std::move(source), {grid, strides, offset}), x.shape());
  };
  Shape table_shape = x.shape();
  table_shape.back() = count;
  const auto entries = [&](Tensor table) {
    return r.cast(read(r.broadcast(std::move(table), table_shape), count, 1, 0, 0), working);
  };

  const std::int64_t distance = halves ? count : 1;
  const Tensor partner = r.cast(read(x, 2 * count, halves ? 1 : 2, -distance, distance), working);
  Tensor is_second = r.cast(read(r.iota({2}), 0, 0, 1, 0), boolean);
  Tensor signed_partner = r.select(std::move(is_second), partner, r.apply(Op::kNegative, partner));
  Tensor along = r.apply(Op::kMultiply, r.cast(x, working), entries(std::move(cos)));
  Tensor across = r.apply(Op::kMultiply, std::move(signed_partner), entries(std::move(sin)));
  return r.cast(r.apply(Op::kAdd, std::move(along), std::move(across)), dtype);
}

void check_options(const Call& call, const RopeOptions& options) {
  if (!std::isfinite(options.base) || options.base <= 0) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("the base (%g) must be finite and positive", options.base));
  }
}

Tensor turn_by_positions(const Recorder& r, Tensor&& x, Tensor positions, const RopeOptions& options) {
  const DType working = working_type(x.dtype());
  const std::int64_t count = x.shape().back() / 2;
  Tensor exponents = r.apply(Op::kDivide, r.cast(r.iota({count}), working), argument(-count));
  Tensor frequencies = r.apply(Op::kPow, argument(options.base), std::move(exponents));

  Shape column = positions.shape();
  column.push_back(1);
  Tensor places = r.apply(Op::kAdd, r.cast(r.reshape(std::move(positions), column), working), argument(options.offset));
  const Tensor angles = r.apply(Op::kMultiply, std::move(places), std::move(frequencies));
  return turn(r, std::move(x), r.apply(Op::kCos, angles), r.apply(Op::kSin, angles), options.pairs);
}

}  // namespace

Tensor rope(Tensor x, Tensor cos, Tensor sin, RopePairs pairs, Location location) {
  const Call call("rope", location, {&x, &cos, &sin});
  const Shape shape = shape_of_pairs(call, x);
  for (const Tensor* table : {&cos, &sin}) {
    if (table->ndim() == 0 || table->shape().back() != shape.back() || !broadcasts_to(table->shape(), shape)) {
      call.fail(ErrorCode::kShapeMismatch,
                absl::StrFormat("each table needs a last extent of %d, one for each pair, and must broadcast to %s",
                                shape.back(), to_string(shape)));
    }
  }
  return turn(call.composition(), std::move(x), std::move(cos), std::move(sin), pairs);
}

Tensor rope(Tensor x, Tensor positions, RopeOptions options, Location location) {
  const Call call("rope", location, {&x, &positions});
  Shape rows = shape_of_pairs(call, x);
  rows.pop_back();
  if (!broadcasts_to(positions.shape(), rows)) {
    call.fail(ErrorCode::kShapeMismatch, "the positions must broadcast to " + to_string(rows));
  }
  call.check_dtype(positions.dtype(), DTypeSet::kNumeric);
  check_options(call, options);
  return turn_by_positions(call.composition(), std::move(x), std::move(positions), options);
}

Tensor rope(Tensor x, RopeOptions options, Location location) {
  const Call call("rope", location, {&x});
  const Shape shape = shape_of_pairs(call, x);
  if (shape.size() < 2) call.fail(ErrorCode::kShapeMismatch, "needs at least two axes, or else the positions");
  check_options(call, options);
  const Recorder r = call.composition();
  return turn_by_positions(r, std::move(x), r.iota({shape[shape.size() - 2]}), options);
}

}  // namespace sinter
