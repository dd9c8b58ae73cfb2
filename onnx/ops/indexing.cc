// Gathers, scatters and sorts.
#include <algorithm>

#include "onnx/ops/ops.h"

namespace sinter::onnx {
namespace {

// A known index makes a view, which needs no check and which a matmul can read.
Tensor gathered(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(x.ndim(), 0);
  const std::int64_t extent = x.shape()[axis];
  Call::require(is_integer(call.value(1).dtype), "its indices must be integers");
  const std::optional<long double> index = call.value(1).known_number();
  if (!index || !call.value(1).shape.empty() || *index < -extent || *index >= extent) return take(x, call[1], axis);
  const auto first = static_cast<std::int64_t>(*index < 0 ? *index + extent : *index);
  return squeeze(slice(x, axis, first, first + 1), axis);
}

Tensor gathered_elements(const Call& call) { return gather(call[0], call.axis(call[0].ndim(), 0), call[1]); }

// The row-major positions that the tuples along the last axis of `indices` name, among the axes of `shape` from `first`
// on. Each part is checked against its own axis.
Tensor positions_of(const Tensor& indices, const Shape& shape, int first) {
  const std::int64_t parts = indices.shape().back();
  Call::require(parts <= std::ssize(shape) - first, "its indices must not name more axes than the data has");
  Tensor positions = zeros({indices.shape().begin(), indices.shape().end() - 1}, i64, indices.device());
  for (int part = 0; part < parts; ++part) {
    const std::int64_t extent = shape[first + part];
    const Tensor own = take(arange(extent, indices.device()), squeeze(slice(indices, -1, part, part + 1), -1));
    positions = (positions * extent) + own;
  }
  return positions;
}

// `x` with its first `axes` as one.
Tensor merged(const Tensor& x, int axes) {
  Integers shape{extent_of(x.shape(), 0, axes)};
  shape.insert(shape.end(), x.shape().begin() + axes, x.shape().end());
  return reshape(x, shape);
}

Tensor gathered_slices(const Call& call) {
  const Tensor x = call.ranked(0, 1);
  const Tensor indices = call.ranked(1, 1);
  const int batch = Call::place(call.integer("batch_dims", 0), std::min(x.ndim(), indices.ndim()));
  Tensor positions = positions_of(indices, x.shape(), batch);
  const int end = batch + static_cast<int>(indices.shape().back());
  for (int axis = 0; axis < batch; ++axis) {
    positions = positions + (along(arange(x.shape()[axis], x.device()), axis, positions.ndim()) *
                             extent_of(x.shape(), axis + 1, end));
  }
  return take(merged(x, end), positions, 0);
}

Tensor scatter_as(const Call& call, const Tensor& x, int axis, const Tensor& indices, const Tensor& updates) {
  const bool adds = call.choice("reduction", {"none", "add"}) == "add";
  return adds ? scatter_add(x, axis, indices, updates) : scatter(x, axis, indices, updates);
}

Tensor scattered_elements(const Call& call) {
  return scatter_as(call, call[0], call.axis(call[0].ndim(), 0), call[1], call[2]);
}

Tensor scattered_slices(const Call& call) {
  const Tensor x = call.ranked(0, 1);
  const Tensor indices = call.ranked(1, 1);
  const Tensor positions = positions_of(indices, x.shape(), 0);
  const auto end = static_cast<int>(indices.shape().back());
  const Shape shape{positions.size(), extent_of(x.shape(), end, x.ndim())};
  const Tensor rows = reshape(x, {extent_of(x.shape(), 0, end), shape[1]});
  const Tensor places = broadcast_to(reshape(positions, {shape[0], 1}), shape);
  return reshape(scatter_as(call, rows, 0, places, reshape(call[2], shape)), x.shape());
}

Tensor cache_update(const Call& call) {
  const Tensor cache = call.ranked(0, 2);
  const Tensor update = call.ranked(1, cache.ndim(), cache.ndim());
  const int axis = call.axis(cache.ndim(), -2);
  Tensor places = along(arange(update.shape()[axis], call.device()), axis, cache.ndim());
  if (call.has(2)) places = places + along(call[2], 0, cache.ndim());
  if (call.choice("mode", {"linear", "circular"}) == "circular") places = remainder(places, cache.shape()[axis]);
  return scatter(cache, axis, broadcast_to(places, update.shape()), update);
}

Tensor one_hot(const Call& call) {
  const Tensor indices = astype(call[0], i64);
  const long double wanted = call.number_in(1);
  Call::require(wanted >= 1 && wanted < 0x1p60L && call[2].size() == 2, "it needs a depth above 0, and two values");
  const auto depth = static_cast<std::int64_t>(wanted);
  const int axis = call.axis(indices.ndim() + 1, -1);
  const Tensor places = expand_dims(where(indices < 0, indices + depth, indices), axis);
  const Tensors values = unstack(reshape(call[2], {2}));
  return where(equal(places, along(arange(depth, call.device()), axis, places.ndim())), values[1], values[0]);
}

Tensors best(const Call& call) {
  auto [values, indices] =
      top_k(call[0], call.integer_in(1), call.axis(call[0].ndim(), -1), call.flag("largest", true));
  return {std::move(values), std::move(indices)};
}

Tensor reversed_sequences(const Call& call) {
  const Tensor x = call.ranked(0, 2);
  const int time = Call::place(call.integer("time_axis", 0), 2);
  const Tensor lengths = along(call[1], Call::place(call.integer("batch_axis", 1), 2), x.ndim());
  const Tensor steps = along(arange(x.shape()[time], call.device()), time, x.ndim());
  return gather(x, time, broadcast_to(where(steps < lengths, lengths - 1 - steps, steps), x.shape()));
}

// The size of the result depends on them, so they are found on the host.
Integers true_positions(const Value& value) {
  Integers positions;
  for (std::int64_t i = 0; const long double element : value.numbers()) {
    if (element != 0) positions.push_back(i);
    ++i;
  }
  return positions;
}

Tensor non_zero(const Call& call) {
  const Shape& shape = call.value(0).shape;
  const Tensor positions = call.constant(true_positions(call.value(0)));
  if (shape.empty()) return zeros({0, positions.size()}, i64, call.device());
  Tensors coordinates;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const std::int64_t stride = extent_of(shape, axis + 1, static_cast<int>(shape.size()));
    coordinates.push_back(remainder(floor_divide(positions, stride), shape[axis]));
  }
  return stack(std::move(coordinates));
}

Tensor compressed(const Call& call) {
  const Tensor x = call.is_set("axis") ? call[0] : reshape(call[0], {call[0].size()});
  return take(x, call.constant(true_positions(call.value(1))), call.axis(x.ndim(), 0));
}

}  // namespace

OpTable indexing_ops() {
  return {{"Compress", one<compressed>},
          {"Gather", one<gathered>},
          {"GatherElements", one<gathered_elements>},
          {"GatherND", one<gathered_slices>},
          {"NonZero", one<non_zero>},
          {"OneHot", one<one_hot>},
          {"ReverseSequence", one<reversed_sequences>, 10},
          {"Scatter", one<scattered_elements>, 9},
          {"ScatterElements", one<scattered_elements>},
          {"ScatterND", one<scattered_slices>},
          {"TensorScatter", one<cache_update>},
          {"TopK", best}};
}

}  // namespace sinter::onnx
