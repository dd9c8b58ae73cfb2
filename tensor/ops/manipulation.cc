#include "sinter/manipulation.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/elementwise.h"
#include "sinter/nn.h"
#include "tensor/ops/call.h"

namespace sinter {
namespace {

View whole_view(const Tensor& x) { return {x.shape(), contiguous_strides(x.shape())}; }

// The shape with its -1, if it has one, replaced so that it has `count` elements.
Shape resolve_shape(const Call& call, const Shape& given, std::int64_t count) {
  if (std::count(given.begin(), given.end(), -1) > 1) {
    call.fail(ErrorCode::kInvalidArgument, "shape " + to_string(given) + " has more than one -1");
  }
  Shape shape = given;
  std::int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) *unknown = 1;
  call.check_shape(shape);
  if (unknown != shape.end()) {
    if (element_count(shape) == 0) {
      call.fail(ErrorCode::kInvalidArgument, "the -1 in shape " + to_string(given) + " could be any extent");
    }
    *unknown = count / element_count(shape);
  }
  if (element_count(shape) != count) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("shape %s cannot hold exactly %d elements", to_string(given), count));
  }
  return shape;
}

// Adds to one extent of a shape that has been checked.
void lengthen(const Call& call, Shape& shape, int axis, std::int64_t more) {
  if (__builtin_add_overflow(shape[axis], more, &shape[axis])) {
    call.fail(ErrorCode::kInvalidArgument, "the result would have too many elements");
  }
  call.check_shape(shape);
}

// Checks a take, and returns the shape of `x` with the axes of `indices` in place of `axis`.
Shape taken_shape(const Call& call, const Tensor& x, const Tensor& indices, int axis) {
  if (!is_integer(indices.dtype())) call.fail(ErrorCode::kDTypeMismatch, "the indices must be integers");
  if (x.shape()[axis] == 0 && indices.size() != 0) {
    call.fail(ErrorCode::kIndexOutOfRange, absl::StrFormat("axis %d is empty, so no index is in range", axis));
  }
  Shape shape(x.shape().begin(), x.shape().begin() + axis);
  for (const std::int64_t extent : indices.shape()) shape.push_back(extent);
  for (int rest = axis + 1; rest < x.ndim(); ++rest) shape.push_back(x.shape()[rest]);
  call.check_shape(shape);
  return shape;
}

Tensor take_as(const Recorder& r, Tensor x, Tensor indices, int axis, const Shape& shape) {
  const std::int64_t count = indices.size();
  Tensor flat = r.reshape(r.cast(std::move(indices), i64), {count});
  return r.reshape(r.take(std::move(x), std::move(flat), axis), shape);
}

}  // namespace

Tensor reshape(Tensor x, const Shape& shape, Location location) {
  const Call call("reshape", location, {&x});
  const Shape resolved = resolve_shape(call, shape, x.size());
  return call.primitive().reshape(std::move(x), resolved);
}

Tensor permute_dims(Tensor x, const Axes& axes, Location location) {
  const Call call("permute_dims", location, {&x});
  const AxisList order = call.axes(axes, x.ndim());
  if (order.size() != x.shape().size()) {
    call.fail(ErrorCode::kInvalidArgument, "the order " + to_string(axes.list()) + " does not name every axis");
  }
  return call.primitive().permute(std::move(x), order);
}

Tensor matrix_transpose(Tensor x, Location location) {
  const Call call("matrix_transpose", location, {&x});
  if (x.ndim() < 2) call.fail(ErrorCode::kShapeMismatch, "needs at least two axes");
  AxisList order = axis_range(0, x.ndim());
  std::swap(order[order.size() - 2], order.back());
  return call.primitive().permute(std::move(x), order);
}

Tensor moveaxis(Tensor x, const Axes& source, const Axes& destination, Location location) {
  const Call call("moveaxis", location, {&x});
  const AxisList from = call.axes(source, x.ndim());
  const AxisList to = call.axes(destination, x.ndim());
  if (from.size() != to.size()) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("cannot move %d axes to %d places", from.size(), to.size()));
  }
  AxisList order = axis_range(0, x.ndim());
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  int unmoved = 0;
  for (int place = 0; place < x.ndim(); ++place) {
    if (has_axis(to, place)) continue;
    while (has_axis(from, unmoved)) ++unmoved;
    order[place] = unmoved++;
  }
  return call.primitive().permute(std::move(x), order);
}

Tensor broadcast_to(Tensor x, const Shape& shape, Location location) {
  const Call call("broadcast_to", location, {&x});
  call.check_shape(shape);
  if (!broadcasts_to(x.shape(), shape)) call.fail(ErrorCode::kShapeMismatch, "cannot broadcast to " + to_string(shape));
  return call.primitive().broadcast(std::move(x), shape);
}

Tensor flip(Tensor x, const Axes& axes, Location location) {
  const Call call("flip", location, {&x});
  View view = whole_view(x);
  for (const int axis : call.axes(axes, x.ndim())) {
    view.offset += (view.shape[axis] - 1) * view.strides[axis];
    view.strides[axis] = -view.strides[axis];
  }
  return call.primitive().view(std::move(x), view);
}

Tensor slice(Tensor x, Axis given_axis, std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
             std::int64_t step, Location location) {
  const Call call("slice", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  if (step == 0) call.fail(ErrorCode::kInvalidArgument, "the step must not be zero");

  // Going backward, the bounds run from the last element to the place before the first.
  const std::int64_t extent = x.shape()[axis];
  const bool forward = step > 0;
  const std::int64_t lowest = forward ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, lowest, highest) : otherwise;
  };
  const std::int64_t first = bound(start, forward ? lowest : highest);
  const std::int64_t last = bound(stop, forward ? highest : lowest) + (forward ? -1 : 1);
  const std::int64_t length = (forward ? last < first : last > first) ? 0 : (last - first) / step + 1;

  View view = whole_view(x);
  view.shape[axis] = length;
  view.offset = first * view.strides[axis];
  if (length > 1) view.strides[axis] *= step;  // A step that is never taken may be too large to multiply.
  return call.primitive().view(std::move(x), view);
}

Tensor expand_dims(Tensor x, Axis axis, Location location) {
  const Call call("expand_dims", location, {&x});
  Shape shape = x.shape();
  shape.insert(shape.begin() + call.axis(axis, x.ndim() + 1), 1);
  call.check_shape(shape);
  return call.primitive().reshape(std::move(x), shape);
}

Tensor squeeze(Tensor x, const Axes& axes, Location location) {
  const Call call("squeeze", location, {&x});
  AxisList removed;
  for (const int axis : call.axes(axes, x.ndim())) {
    if (x.shape()[axis] == 1) {
      removed.push_back(axis);
    } else if (!axes.is_all()) {
      call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("axis %d does not have extent 1", axis));
    }
  }
  const Shape shape = reduced_shape(x.shape(), removed, false);
  return call.primitive().reshape(std::move(x), shape);
}

Tensor stack(std::vector<Tensor> tensors, Axis given_axis, Location location) {
  const Call call("stack", location, tensors);
  if (tensors.empty()) call.fail(ErrorCode::kInvalidArgument, "needs at least one tensor");
  const int axis = call.axis(given_axis, tensors[0].ndim() + 1);
  Shape shape = tensors[0].shape();
  DType dtype = tensors[0].dtype();
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].shape() != shape) {
      call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("tensor %d has shape %s, which differs from %s", i,
                                                           to_string(tensors[i].shape()), to_string(shape)));
    }
    dtype = result_type(dtype, tensors[i].dtype());
  }
  shape.insert(shape.begin() + axis, std::ssize(tensors));
  call.check_shape(shape);
  shape[axis] = 1;
  const Recorder r = call.composition();
  for (Tensor& part : tensors) part = r.reshape(r.cast(std::move(part), dtype), shape);
  return r.concat(std::move(tensors), axis);
}

Tensor concat(std::vector<Tensor> tensors, Axis given_axis, Location location) {
  const Call call("concat", location, tensors);
  if (tensors.empty()) call.fail(ErrorCode::kInvalidArgument, "needs at least one tensor");
  const int axis = call.axis(given_axis, tensors[0].ndim());
  Shape shape = tensors[0].shape();
  DType dtype = tensors[0].dtype();
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    const Shape& next = tensors[i].shape();
    if (next.size() != shape.size() || reduced_shape(next, {axis}, false) != reduced_shape(shape, {axis}, false)) {
      call.fail(ErrorCode::kShapeMismatch,
                absl::StrFormat("tensor %d has shape %s, which differs from %s other than along axis %d", i,
                                to_string(next), to_string(tensors[0].shape()), axis));
    }
    lengthen(call, shape, axis, next[axis]);
    dtype = result_type(dtype, tensors[i].dtype());
  }
  const Recorder r = call.primitive();
  for (Tensor& part : tensors) part = r.cast(std::move(part), dtype);
  return r.concat(std::move(tensors), axis);
}

Tensor pad(Tensor x, Axis given_axis, std::int64_t before, std::int64_t after, Number value, Location location) {
  const Call call("pad", location, {&x});
  const int axis = call.axis(given_axis, x.ndim());
  if (before < 0 || after < 0) {
    call.fail(ErrorCode::kInvalidArgument, absl::StrFormat("the widths %d and %d must not be negative", before, after));
  }
  const DType dtype = x.dtype();
  call.check_fits(value.value, dtype);
  Shape shape = x.shape();
  lengthen(call, shape, axis, before);
  lengthen(call, shape, axis, after);

  const Recorder r = call.composition();
  const auto border = [&](std::int64_t width) {
    shape[axis] = width;
    return r.conform(argument(value.value), dtype, shape);
  };
  std::vector<Tensor> parts = {border(before), std::move(x), border(after)};
  return r.concat(std::move(parts), axis);
}

Tensor take(Tensor x, Tensor indices, std::optional<Axis> axis, Location location) {
  const Call call("take", location, {&x, &indices});
  if (!axis && x.ndim() > 1) call.fail(ErrorCode::kInvalidArgument, "needs an axis, since the tensor has several");
  const int along = call.axis(axis.value_or(0), x.ndim());
  const Shape shape = taken_shape(call, x, indices, along);
  return take_as(call.primitive(), std::move(x), std::move(indices), along, shape);
}

Tensor index_select(Tensor x, Axis given_axis, Tensor indices, Location location) {
  const Call call("index_select", location, {&x, &indices});
  if (indices.ndim() > 1) call.fail(ErrorCode::kShapeMismatch, "the indices must have at most one axis");
  const int axis = call.axis(given_axis, x.ndim());
  Shape shape = taken_shape(call, x, indices, axis);
  if (indices.ndim() == 0) shape.insert(shape.begin() + axis, 1);
  return take_as(call.composition(), std::move(x), std::move(indices), axis, shape);
}

Tensor embedding(Tensor indices, Tensor weight, Location location) {
  const Call call("embedding", location, {&indices, &weight});
  if (weight.ndim() != 2) call.fail(ErrorCode::kShapeMismatch, "the weight must have two axes");
  const Shape shape = taken_shape(call, weight, indices, 0);
  return take_as(call.composition(), std::move(weight), std::move(indices), 0, shape);
}

}  // namespace sinter
