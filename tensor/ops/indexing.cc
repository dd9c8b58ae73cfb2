// The primitives ask more of their operands than these ops do: a sort takes integers, and a scatter needs equal indices
// side by side. So floats are turned into integers of the same order, and a scatter's indices are sorted first.
#include "sinter/indexing.h"

#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/strings/str_format.h"
#include "ir/interpreter/element.h"
#include "tensor/ops/promotion.h"
#include "tensor/region.h"

namespace sinter {
namespace {

// For `top_k`, three short sorts beat one that is this long, if runs of this length leave few enough of its elements.
constexpr std::int64_t kLeastNarrowedExtent = 4096;
constexpr std::int64_t kShortestRun = 4;

// The part of `x` that has this shape and starts at its first element.
Tensor corner(const Recorder& r, Tensor x, const Shape& shape) {
  const Strides strides = contiguous_strides(x.shape());
  return r.view(std::move(x), {shape, strides});
}

Tensor flatten(const Recorder& r, Tensor x) {
  const Shape shape{x.size()};
  return r.reshape(std::move(x), shape);
}

// A shape of this rank whose extents are 1, but along `axis`.
Shape line_shape(int rank, int axis, std::int64_t extent) {
  Shape shape;
  shape.resize(rank, 1);
  shape[axis] = extent;
  return shape;
}

// The i64 coordinates that `indices` name along an axis of `shape`. Taking them from the list of all checks them.
Tensor coordinates_of(const Recorder& r, Tensor indices, const Shape& shape, int axis) {
  const Shape result = indices.shape();
  Tensor all = r.iota(line_shape(static_cast<int>(shape.size()), axis, shape[axis]));
  return r.reshape(r.take(std::move(all), flatten(r, r.cast(std::move(indices), i64)), axis), result);
}

// For each element of `coordinates`, the row-major position in `shape` that is like its own but along the axis.
Tensor positions_of(const Recorder& r, Tensor coordinates, const Shape& shape, int axis) {
  View starts{coordinates.shape(), contiguous_strides(shape)};
  const std::int64_t step = std::exchange(starts.strides[axis], 0);
  if (step != 1) coordinates = r.apply(Op::kMultiply, std::move(coordinates), argument(step));
  return r.apply(Op::kAdd, r.view(r.iota(shape), starts), std::move(coordinates));
}

// A gather whose coordinates are known to be in range.
Tensor take_along(const Recorder& r, Tensor x, Tensor coordinates, int axis) {
  const Shape shape = coordinates.shape();
  if (coordinates.size() == 0) return r.conform(literal(0), x.dtype(), shape);
  Tensor positions = flatten(r, positions_of(r, std::move(coordinates), x.shape(), axis));
  return r.reshape(r.take(flatten(r, std::move(x)), std::move(positions), 0), shape);
}

// Integers in the order of the elements, with -0 equal to 0, and every NaN equal and greatest.
Tensor sort_keys(const Recorder& r, Tensor x) {
  const DType dtype = x.dtype();
  const DType wide = item_size(dtype) == 8 ? i64 : i32;
  if (!is_floating(dtype)) return r.cast(std::move(x), dtype == u32 ? u32 : wide);
  const auto infinity = static_cast<long double>(encode_element(HUGE_VALL, dtype));
  const Tensor bits = r.cast(r.bitcast(std::move(x), bits_type(dtype)), wide);
  const Tensor magnitude = r.apply(Op::kAnd, bits, literal(std::ldexp(1.0L, (8 * item_size(dtype)) - 1) - 1));
  const Tensor number = r.select(r.apply(Op::kLess, bits, literal(0)), r.apply(Op::kNegative, magnitude), magnitude);
  return r.select(r.apply(Op::kLessEqual, magnitude, literal(infinity)), number, literal(infinity + 1));
}

Tensor rising_keys(const Recorder& r, Tensor x, bool descending) {
  Tensor keys = sort_keys(r, std::move(x));
  return descending ? r.apply(Op::kNot, std::move(keys)) : std::move(keys);
}

Tensor sorting_order(const Recorder& r, Tensor x, int axis, bool descending) {
  return r.argsort(rising_keys(r, std::move(x), descending), axis);
}

Shape with_extent(Shape shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

// The first `k` entries of `argsort`. They lie in the `k` runs of neighbours whose least keys come first. So where `k`
// is small, it sorts the runs, and then the elements of those it chose, which it keeps in order for the sake of ties.
Tensor first_in_order(const Recorder& r, Tensor keys, std::int64_t k, int axis) {
  const Shape shape = keys.shape();
  const auto first = [&](Tensor x) { return corner(r, r.argsort(std::move(x), axis), with_extent(shape, axis, k)); };
  const std::int64_t extent = shape[axis];
  if (k == 0 || keys.size() == 0 || extent < kLeastNarrowedExtent || extent / k < kShortestRun * kShortestRun) {
    return first(std::move(keys));
  }
  const auto run = std::int64_t{1} << (std::bit_width(static_cast<std::uint64_t>(extent / k)) / 2);
  const std::int64_t runs = (extent + run - 1) / run;
  if (const DType dtype = keys.dtype(); runs * run > extent) {
    const long double greatest = std::ldexp(1.0L, (8 * item_size(dtype)) - (dtype == u32 ? 0 : 1)) - 1;
    Tensor padding = r.conform(literal(greatest), dtype, with_extent(shape, axis, (runs * run) - extent));
    keys = r.concat({std::move(keys), std::move(padding)}, axis);
  }
  const auto in_runs = [&](std::int64_t count, std::int64_t length) {
    Shape split = with_extent(shape, axis, length);
    split.insert(split.begin() + axis, count);
    return split;
  };
  const Tensor chosen = first(r.reduce(Op::kMin, r.reshape(keys, in_runs(runs, run)), {axis + 1}, false));
  const Tensor starts = r.apply(Op::kMultiply, take_along(r, chosen, r.argsort(chosen, axis), axis), argument(run));
  const Tensor steps = r.iota(line_shape(static_cast<int>(shape.size()) + 1, axis + 1, run));
  const Tensor candidates =
      r.reshape(r.apply(Op::kAdd, r.reshape(starts, in_runs(k, 1)), steps), with_extent(shape, axis, k * run));
  return take_along(r, candidates, first(take_along(r, std::move(keys), candidates, axis)), axis);
}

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

Tensor scatter_elements(Writing writing, Tensor x, int axis, Tensor indices, Operand source, Location location) {
  const Call call(writing == Writing::kAdd ? "scatter_add" : "scatter", location, {&x, &indices, tensor_in(source)});
  axis = call.axis(axis, x.ndim());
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

Tensor gather(Tensor x, int axis, Tensor indices, Location location) {
  const Call call("gather", location, {&x, &indices});
  axis = call.axis(axis, x.ndim());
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

Tensor scatter(Tensor x, int axis, Tensor indices, Operand source, Location location) {
  return scatter_elements(Writing::kReplace, std::move(x), axis, std::move(indices), std::move(source), location);
}

Tensor scatter_add(Tensor x, int axis, Tensor indices, Operand source, Location location) {
  return scatter_elements(Writing::kAdd, std::move(x), axis, std::move(indices), std::move(source), location);
}

Tensor index_add(Tensor x, int axis, Tensor indices, Tensor source, Number alpha, Location location) {
  const Call call("index_add", location, {&x, &indices, &source});
  axis = call.axis(axis, x.ndim());
  check_indices(call, x, axis, indices);
  check_same_dtype(call, x, source);
  call.check_fits(alpha.value, x.dtype());
  if (indices.ndim() > 1) call.fail(ErrorCode::kShapeMismatch, "the indices must have at most one axis");
  Shape given = x.shape();
  given[axis] = indices.size();
  if (source.shape() != given) call.fail(ErrorCode::kShapeMismatch, "the source must have shape " + to_string(given));
  if (source.size() == 0) return x;

  const Recorder r = call.composition();
  Tensor coordinates = coordinates_of(r, flatten(r, std::move(indices)), x.shape(), axis);
  const auto backward = [r, axis, alpha](const Tensors& inputs, const Tensor& cotangent) {
    return Tensors{cotangent, r.cast(scaled(r, r.take(cotangent, inputs[2], axis), alpha.value), cotangent.dtype())};
  };
  return with_rule(Region::Kind::kShortcut, 2, r.origin(), backward, std::bind_front(add_slices, r, axis, alpha.value),
                   std::move(x), std::move(source), std::move(coordinates));
}

Tensor slice_update(Tensor x, int axis, Operand start, Tensor update, Location location) {
  const Call call("slice_update", location, {&x, tensor_in(start), &update});
  axis = call.axis(axis, x.ndim());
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

Tensor cumsum(Tensor x, int axis, Location location) {
  const Call call("cumsum", location, {&x});
  axis = call.axis(axis, x.ndim());
  const DType dtype = is_floating(x.dtype()) ? x.dtype() : i64;
  const Recorder r = call.composition();
  return r.scan(r.cast(std::move(x), dtype), axis);
}

Tensor sort(Tensor x, int axis, bool descending, Location location) {
  const Call call("sort", location, {&x});
  axis = call.axis(axis, x.ndim());
  const Recorder r = call.composition();
  Tensor order = sorting_order(r, x, axis, descending);
  return take_along(r, std::move(x), std::move(order), axis);
}

Tensor argsort(Tensor x, int axis, bool descending, Location location) {
  const Call call("argsort", location, {&x});
  axis = call.axis(axis, x.ndim());
  return sorting_order(call.composition(), std::move(x), axis, descending);
}

TopK top_k(Tensor x, std::int64_t k, int axis, bool largest, Location location) {
  const Call call("top_k", location, {&x});
  axis = call.axis(axis, x.ndim());
  const Shape& shape = x.shape();
  if (k < 0 || k > shape[axis]) {
    call.fail(ErrorCode::kInvalidArgument,
              absl::StrFormat("k is %d, and must be from 0 to %d, the extent of axis %d", k, shape[axis], axis));
  }
  const Recorder r = call.composition();
  const Tensor indices = first_in_order(r, rising_keys(r, x, largest), k, axis);
  return {take_along(r, std::move(x), indices, axis), indices};
}

}  // namespace sinter
