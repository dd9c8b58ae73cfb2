#include "tensor/ops/coordinates.h"

#include <utility>

namespace sinter {

Tensor corner(const Recorder& r, Tensor x, const Shape& shape) {
  const Strides strides = contiguous_strides(x.shape());
  return r.view(std::move(x), {shape, strides});
}

Tensor flatten(const Recorder& r, Tensor x) {
  const Shape shape{x.size()};
  return r.reshape(std::move(x), shape);
}

Shape line_shape(int rank, int axis, std::int64_t extent) {
  Shape shape;
  shape.resize(rank, 1);
  shape[axis] = extent;
  return shape;
}

Tensor coordinates_of(const Recorder& r, Tensor indices, const Shape& shape, int axis) {
  const Shape result = indices.shape();
  Tensor all = r.iota(line_shape(static_cast<int>(shape.size()), axis, shape[axis]));
  return r.reshape(r.take(std::move(all), flatten(r, r.cast(std::move(indices), i64)), axis), result);
}

Tensor positions_of(const Recorder& r, Tensor coordinates, const Shape& shape, int axis) {
  View starts{coordinates.shape(), contiguous_strides(shape)};
  const std::int64_t step = std::exchange(starts.strides[axis], 0);
  if (step != 1) coordinates = r.apply(Op::kMultiply, std::move(coordinates), argument(step));
  return r.apply(Op::kAdd, r.view(r.iota(shape), starts), std::move(coordinates));
}

Tensor take_along(const Recorder& r, Tensor x, Tensor coordinates, int axis) {
  const Shape shape = coordinates.shape();
  if (coordinates.size() == 0) return r.conform(literal(0), x.dtype(), shape);
  Tensor positions = flatten(r, positions_of(r, std::move(coordinates), x.shape(), axis));
  return r.reshape(r.take(flatten(r, std::move(x)), std::move(positions), 0), shape);
}

}  // namespace sinter
