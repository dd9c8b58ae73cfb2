// Gathers, scatters and running sums. The primitive scatter needs equal indices side by side, so they are sorted first.
#include "sinter/indexing.h"

#include <functional>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/ops/coordinates.h"
#include "tensor/ops/index_add.h"
#include "tensor/ops/promotion.h"
#include "tensor/region.h"

namespace sinter {
namespace {

// The order that brings equal coordinates together. Narrow keys sort faster.
Tensor grouping_order(const Recorder& r, Tensor coordinates, std::int64_t extent, int axis) {
  return r.argsort(r.cast(std::move(coordinates), extent >> 31 == 0 ? i32 : i64), axis);
}

// Where `coordinates`, which are in order along the axis, are equal: the running sums of the terms, starting from the
// old value. So the last of them is the total. `coordinates` is broadcast to the shape of the others.
Tensor running_totals(const Recorder& r, Tensor old, Tensor terms, const Tensor& coordinates, int axis) {
  const DType dtype = old.dtype();
  const DType working = is_half(dtype) ? f32 : (dtype == boolean ? i64 : dtype);
  const Shape shape = old.shape();
  Shape first = coordinates.shape();
  Shape rest = first;
  first[axis] = 1;
  --rest[axis];
  const Tensor previous = r.concat({r.conform(literal(-1), i64, first), corner(r, coordinates, rest)}, axis);
  const Tensor starts = r.broadcast(r.apply(Op::kNotEqual, coordinates, previous), shape);
  terms = r.cast(std::move(terms), working);
  terms = r.select(starts, r.apply(Op::kAdd, r.cast(std::move(old), working), terms), terms);
  return r.cast(r.scan(std::move(terms), axis, r.broadcast(coordinates, shape)), dtype);
}

void check_integers(const Call& call, const Tensor& x, std::string_view what) {
  if (!is_integer(x.dtype())) call.fail(ErrorCode::kDTypeMismatch, std::string(what) + " must be of an integer dtype");
}

void check_indices(const Call& call, const Tensor& x, int axis, const Tensor& indices) {
  check_integers(call, indices, "the indices");
  if (x.shape()[axis] == 0 && indices.size() != 0) {
    call.fail(ErrorCode::kIndexOutOfRange, absl::StrFormat("axis %d is empty, so no index is in range", axis));
  }
}

// Fails unless `indices` is no larger than `other` along any axis but `free_axis`.
void check_within(const Call& call, const Tensor& indices, const Tensor& other, std::string_view what, int free_axis) {
  if (indices.ndim() != other.ndim()) {
    call.fail(ErrorCode::kShapeMismatch, "the indices must have as many axes as " + std::string(what));
  }
  for (int axis = 0; axis < other.ndim(); ++axis) {
    if (axis == free_axis || indices.shape()[axis] <= other.shape()[axis]) continue;
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("the indices are longer than %s along axis %d", std::string(what), axis));
  }
}

void check_same_dtype(const Call& call, const Tensor& x, const Tensor& written) {
  if (written.dtype() != x.dtype()) {
    call.fail(ErrorCode::kDTypeMismatch, "what is written must have the dtype of the tensor; use astype");
  }
}

enum class Writing : std::uint8_t { kReplace, kAdd };

// A scatter whose coordinates are known to be in range. Values that are `all_equal` need no sorting.
Tensor write_along(const Recorder& r, Writing writing, Tensor x, Tensor coordinates, Tensor values, bool all_equal,
                   int axis) {
  const Shape shape = x.shape();
  if (coordinates.shape()[axis] > 1) {
    const Tensor order = grouping_order(r, coordinates, shape[axis], axis);
    coordinates = take_along(r, std::move(coordinates), order, axis);
    if (!all_equal) values = take_along(r, std::move(values), order, axis);
  }
  if (writing == Writing::kAdd) {
    values = running_totals(r, take_along(r, x, coordinates, axis), std::move(values), coordinates, axis);
  }

  // Only elements of one line can have the same position, so the lines are listed one after another.
  AxisList axis_last = axis_range(0, x.ndim());
  axis_last.erase(axis_last.begin() + axis);
  axis_last.push_back(axis);
  const auto listed = [&](Tensor lines) { return flatten(r, r.permute(std::move(lines), axis_last)); };
  Tensor positions = listed(positions_of(r, std::move(coordinates), shape, axis));
  return r.reshape(r.scatter(flatten(r, std::move(x)), std::move(positions), listed(std::move(values)), 0), shape);
}

Tensor scatter_elements(Writing writing, Tensor x, Axis given_axis, Tensor indices, Operand source, Location location) {
  const Call call(writing == Writing::kAdd ? "scatter_add" : "scatter", location, {&x, &indices, tensor_in(source)});
  const int axis = call.axis(given_axis, x.ndim());
  check_indices(call, x, axis, indices);
  check_within(call, indices, x, "the tensor", axis);
  if (source.is_number) {
    call.check_fits(source.number.value, x.dtype());
  } else {
    check_same_dtype(call, x, source.tensor);
    check_within(call, indices, source.tensor, "the source", -1);
  }
  if (indices.size() == 0) return x;

  const Recorder r = call.composition();
  const Shape given = indices.shape();
  Tensor coordinates = coordinates_of(r, std::move(indices), x.shape(), axis);
  Tensor values = source.is_number ? r.conform(argument(source.number.value), x.dtype(), given)
                                   : corner(r, std::move(source.tensor), given);
  const auto body = [&](Tensor old, Tensor terms, Tensor places) {
    return write_along(r, writing, std::move(old), std::move(places), std::move(terms), source.is_number, axis);
  };
  if (writing == Writing::kReplace) return body(std::move(x), std::move(values), std::move(coordinates));
  const auto backward = [r, axis](const Tensors& inputs, const Tensor& cotangent) {
    return Tensors{cotangent, take_along(r, cotangent, inputs[2], axis)};
  };
  return with_rule(Region::Kind::kShortcut, 2, r.origin(), backward, body, std::move(x), std::move(values),
                   std::move(coordinates));
}

// In a dtype that is wide enough for the product.
Tensor scaled(const Recorder& r, Tensor x, long double factor) {
  if (factor == 1) return x;
  const DType dtype = is_floating(x.dtype()) ? working_type(x.dtype()) : i64;
  return r.apply(Op::kMultiply, r.cast(std::move(x), dtype), argument(factor));
}

// An `index_add` whose coordinates are known to be in range.
Tensor add_slices(const Recorder& r, int axis, long double alpha, Tensor x, Tensor source, Tensor coordinates) {
  const std::int64_t count = coordinates.size();
  if (count > 1) {
    const Tensor order = grouping_order(r, coordinates, x.shape()[axis], 0);
    coordinates = r.take(std::move(coordinates), order, 0);
    source = r.take(std::move(source), order, axis);
  }
  const Tensor keys = r.reshape(coordinates, line_shape(x.ndim(), axis, count));
  Tensor totals = running_totals(r, r.take(x, coordinates, axis), scaled(r, std::move(source), alpha), keys, axis);
  return r.scatter(std::move(x), std::move(coordinates), std::move(totals), axis);
}

// The first coordinate of a slice that starts at a tensor's value. Before the axis it becomes one after it, so that the
// slice is out of range, and does not wrap round.
Tensor slice_start(const Recorder& r, Tensor start, std::int64_t extent) {
  const auto is_negative = [&](const Tensor& value) { return r.apply(Op::kLess, value, literal(0)); };
  const Tensor given = flatten(r, r.cast(std::move(start), i64));
  const Tensor first = r.select(is_negative(given), r.apply(Op::kAdd, given, argument(extent)), given);
  return r.select(is_negative(first), argument(extent), first);
}

}  // namespace

Tensor gather(Tensor x, Axis given_axis, Tensor indices, Location location) {
  const Call call("gather", location, {&x, &indices});
  const int axis = call.axis(given_axis, x.ndim());
  check_indices(call, x, axis, indices);
  check_within(call, indices, x, "the tensor", axis);
  const Recorder r = call.composition();
  Tensor coordinates = coordinates_of(r, std::move(indices), x.shape(), axis);
  if (coordinates.shape() != reduced_shape(x.shape(), {axis}, true)) {
    return take_along(r, std::move(x), std::move(coordinates), axis);
  }
  // With one element from each line, the way back is a comparison, which fuses, and no scatter.
  const auto backward = [r, axis](const Tensors& inputs, const Tensor& cotangent) {
    const Tensor all = r.iota(line_shape(cotangent.ndim(), axis, inputs[0].shape()[axis]));
    return Tensors{r.select(r.apply(Op::kEqual, all, inputs[1]), cotangent, literal(0))};
  };
  const auto body = [&](Tensor from, Tensor places) { return take_along(r, std::move(from), std::move(places), axis); };
  return with_rule(Region::Kind::kShortcut, 1, r.origin(), backward, body, std::move(x), std::move(coordinates));
}

Tensor scatter(Tensor x, Axis axis, Tensor indices, Operand source, Location location) {
  return scatter_elements(Writing::kReplace, std::move(x), axis, std::move(indices), std::move(source), location);
}

Tensor scatter_add(Tensor x, Axis axis, Tensor indices, Operand source, Location location) {
  return scatter_elements(Writing::kAdd, std::move(x), axis, std::move(indices), std::move(source), location);
}

Tensor index_add(Tensor x, Axis given_axis, Tensor indices, Tensor source, Number alpha, Location location) {
  const Call call("index_add", location, {&x, &indices, &source});
  const int axis = call.axis(given_axis, x.ndim());
  check_indices(call, x, axis, indices);
  check_same_dtype(call, x, source);
  call.check_fits(alpha.value, x.dtype());
  if (indices.ndim() > 1) call.fail(ErrorCode::kShapeMismatch, "the indices must have at most one axis");
  Shape given = x.shape();
  given[axis] = indices.size();
  if (source.shape() != given) call.fail(ErrorCode::kShapeMismatch, "the source must have shape " + to_string(given));
  if (source.size() == 0) return x;
  return record_index_add(call.composition(), std::move(x), axis, std::move(indices), std::move(source), alpha.value);
}

Tensor record_index_add(const Recorder& r, Tensor x, int axis, Tensor indices, Tensor source, long double alpha) {
  Tensor coordinates = coordinates_of(r, flatten(r, std::move(indices)), x.shape(), axis);
  const auto backward = [r, axis, alpha](const Tensors& inputs, const Tensor& cotangent) {
    return Tensors{cotangent, r.cast(scaled(r, r.take(cotangent, inputs[2], axis), alpha), cotangent.dtype())};
  };
  return with_rule(Region::Kind::kShortcut, 2, r.origin(), backward, std::bind_front(add_slices, r, axis, alpha),
                   std::move(x), std::move(source), std::move(coordinates));
}

Tensor slice_update(Tensor x, Axis given_axis, Operand start, Tensor update, Location location) {
  const Call call("slice_update", location, {&x, tensor_in(start), &update});
  const int axis = call.axis(given_axis, x.ndim());
  check_same_dtype(call, x, update);
  const std::int64_t extent = x.shape()[axis];
  Shape given = x.shape();
  if (update.ndim() == x.ndim()) given[axis] = update.shape()[axis];
  if (update.ndim() != x.ndim() || given[axis] > extent || !broadcasts_to(update.shape(), given)) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("the update is not a slice of the tensor along axis %d", axis));
  }
  const long double first = start.number.value + (start.number.value < 0 ? extent : 0);
  if (!start.is_number) {
    check_integers(call, start.tensor, "the start");
    if (start.tensor.size() != 1) call.fail(ErrorCode::kShapeMismatch, "the start must have one element");
  } else if (start.number.default_dtype != i64) {
    call.fail(ErrorCode::kDTypeMismatch, "the start must be an integer");
  } else if (first < 0 || first + given[axis] > extent) {
    call.fail(ErrorCode::kIndexOutOfRange, absl::StrFormat("%d entries from %.0Lf on do not fit axis %d, of extent %d",
                                                           given[axis], start.number.value, axis, extent));
  }
  if (element_count(given) == 0) return x;

  const Recorder r = call.composition();
  Term offset = start.is_number ? argument(first) : Term(slice_start(r, std::move(start.tensor), extent));
  Tensor indices = r.apply(Op::kAdd, r.iota({given[axis]}), std::move(offset));
  return r.scatter(std::move(x), std::move(indices), r.broadcast(std::move(update), given), axis);
}

Tensor cumsum(Tensor x, Axis given_axis, Location location) {
  const Call call("cumsum", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  const DType dtype = is_floating(x.dtype()) ? x.dtype() : i64;
  const Recorder r = call.composition();
  return r.scan(r.cast(std::move(x), dtype), axis);
}

}  // namespace sinter
