#include "tensor/ops/recorder.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "ir/interpreter/element.h"
#include "ir/view.h"
#include "tensor/lazy_value.h"

namespace sinter {
namespace {

// Each operand of a concat is a buffer and a branch in the kernel that reads it, so a longer list becomes a tree.
constexpr std::size_t kMaxConcatOperands = 8;

const LazyValue& value_among(const Term& a, const Term& b) {
  return LazyValue::of(a.tensor.defined() ? a.tensor : b.tensor);
}

}  // namespace

Tensor Recorder::conform(Term term, DType dtype, const Shape& shape) const {
  if (!term.tensor.defined()) {
    return record_source(term.source, dtype, shape, encode_element(term.number, dtype), device_, origin_);
  }
  const LazyValue& value = LazyValue::of(term.tensor);
  if (value.dtype == dtype && value.shape == shape) return std::move(term.tensor);
  return broadcast(cast(std::move(term.tensor), dtype), shape);
}

Tensor Recorder::iota(Shape shape) const {
  return record_source(Op::kIota, i64, std::move(shape), 0, device_, origin_);
}

Tensor Recorder::scalar_word(std::uint64_t bits, Shape shape) const {
  return record_source(Op::kScalar, i64, std::move(shape), bits, device_, origin_);
}

Tensor Recorder::unary(Op op, DType dtype, Tensor x) const {
  Shape shape = x.shape();
  return record(op, dtype, std::move(shape), std::span(&x, 1), {}, origin_);
}

Tensor Recorder::cast(Tensor x, DType dtype) const {
  if (x.dtype() == dtype) return x;
  return unary(Op::kCast, dtype, std::move(x));
}

Tensor Recorder::bitcast(Tensor x, DType dtype) const { return unary(Op::kBitcast, dtype, std::move(x)); }

Tensor Recorder::apply(Op op, Tensor x) const {
  const DType dtype = x.dtype();
  return unary(op, dtype, std::move(x));
}

Tensor Recorder::apply(Op op, Term a, Term b) const {
  const DType dtype = value_among(a, b).dtype;
  Shape shape = broadcast_shapes(value_among(a, b).shape, value_among(b, a).shape);
  std::array operands = {conform(std::move(a), dtype, shape), conform(std::move(b), dtype, shape)};
  return record(op, info(op).result == ResultRule::kBool ? boolean : dtype, std::move(shape), operands, {}, origin_);
}

Tensor Recorder::select(Tensor condition, Term a, Term b) const {
  const DType dtype = value_among(a, b).dtype;
  Shape shape = condition.shape();
  std::array operands = {std::move(condition), conform(std::move(a), dtype, shape),
                         conform(std::move(b), dtype, shape)};
  return record(Op::kWhere, dtype, std::move(shape), operands, {}, origin_);
}

Tensor Recorder::random_bits(Tensor position, Tensor key, Tensor counter) const {
  Shape shape = position.shape();
  std::array operands = {std::move(position), std::move(key), std::move(counter)};
  return record(Op::kRandomBits, u32, std::move(shape), operands, {}, origin_);
}

Tensor Recorder::view(Tensor x, const View& view) const {
  if (view.shape == x.shape() && is_reshape(view, x.size())) return x;
  const DType dtype = x.dtype();
  return record(Op::kView, dtype, view.shape, std::span(&x, 1), view_attributes(view), origin_);
}

Tensor Recorder::reshape(Tensor x, const Shape& shape) const {
  if (x.shape() == shape) return x;
  return view(std::move(x), {shape, contiguous_strides(shape)});
}

Tensor Recorder::broadcast(Tensor x, const Shape& shape) const {
  const Shape& from = x.shape();
  if (from == shape) return x;
  Attributes attributes;  // The offset, then the strides.
  attributes.resize(1 + shape.size(), 0);
  std::int64_t* stride = attributes.end();
  std::int64_t step = 1;
  for (std::size_t axis = from.size(); axis-- > 0; step *= from[axis]) *--stride = from[axis] == 1 ? 0 : step;
  const DType dtype = x.dtype();
  return record(Op::kView, dtype, shape, std::span(&x, 1), std::move(attributes), origin_);
}

Tensor Recorder::permute(Tensor x, const AxisList& order) const {
  const Strides dense = contiguous_strides(x.shape());
  View permuted;
  for (const int axis : order) {
    permuted.shape.push_back(x.shape()[axis]);
    permuted.strides.push_back(dense[axis]);
  }
  return view(std::move(x), permuted);
}

Tensor Recorder::transpose(Tensor x) const {
  const int rank = x.ndim();
  return permute(std::move(x), joined({axis_range(0, rank - 2), {rank - 1, rank - 2}}));
}

Tensor Recorder::concat(std::vector<Tensor> parts, int axis) const {
  const auto is_gap = [axis](const Tensor& part) { return part.shape()[axis] == 0; };
  if (std::all_of(parts.begin(), parts.end(), is_gap)) return parts.front();
  std::erase_if(parts, is_gap);

  const auto join = [&](std::span<Tensor> group) {
    if (group.size() == 1) return std::move(group[0]);
    Shape shape = group[0].shape();
    for (const Tensor& part : group.subspan(1)) shape[axis] += part.shape()[axis];
    return record(Op::kConcat, group[0].dtype(), std::move(shape), group, {axis}, origin_);
  };
  while (parts.size() > 1) {
    std::vector<Tensor> joined;
    for (std::size_t first = 0; first < parts.size(); first += kMaxConcatOperands) {
      joined.push_back(join(std::span(parts).subspan(first, std::min(kMaxConcatOperands, parts.size() - first))));
    }
    parts = std::move(joined);
  }
  return std::move(parts.front());
}

Tensor Recorder::take(Tensor x, Tensor indices, int axis) const {
  const DType dtype = x.dtype();
  Shape shape = x.shape();
  shape[axis] = indices.size();
  std::array operands = {std::move(x), std::move(indices)};
  return record(Op::kTake, dtype, std::move(shape), operands, {axis}, origin_);
}

Tensor Recorder::scatter(Tensor x, Tensor indices, Tensor updates, int axis) const {
  const DType dtype = x.dtype();
  Shape shape = x.shape();
  std::array operands = {std::move(x), std::move(indices), std::move(updates)};
  return record(Op::kScatter, dtype, std::move(shape), operands, {axis}, origin_);
}

Tensor Recorder::scan(Tensor x, int axis, Tensor keys) const {
  if (x.shape()[axis] == 1) return x;
  const DType dtype = x.dtype();
  Shape shape = x.shape();
  const std::size_t count = keys.defined() ? 2 : 1;
  std::array operands = {std::move(x), std::move(keys)};
  return record(Op::kScan, dtype, std::move(shape), std::span(operands).first(count), {axis}, origin_);
}

Tensor Recorder::argsort(Tensor keys, int axis) const {
  Shape shape = keys.shape();
  if (shape[axis] == 1) return conform(literal(0), i64, shape);
  return record(Op::kArgSort, i64, std::move(shape), std::span(&keys, 1), {axis}, origin_);
}

Tensor Recorder::reduce(Op op, Tensor x, const AxisList& axes, bool keepdims) const {
  const bool gives_position = info(op).result == ResultRule::kOwn;
  const DType dtype = gives_position ? i64 : x.dtype();
  Shape shape = reduced_shape(x.shape(), axes, keepdims);
  if (x.size() == 0) return conform(literal(op == Op::kProd || op == Op::kMin ? 1 : 0), dtype, shape);
  if (count_along(x.shape(), axes) == 1) {
    return gives_position ? conform(literal(0), dtype, shape) : reshape(std::move(x), shape);
  }
  std::int64_t mask = 0;
  for (const int axis : axes) mask |= std::int64_t{1} << axis;
  return record(op, dtype, std::move(shape), std::span(&x, 1), {mask}, origin_);
}

Tensor Recorder::mean(Tensor x, const AxisList& axes, bool keepdims, double correction) const {
  const double divisor = std::max(static_cast<double>(count_along(x.shape(), axes)) - correction, 0.0);
  return apply(Op::kDivide, reduce(Op::kSum, std::move(x), axes, keepdims), argument(divisor));
}

Tensor Recorder::matmul(Tensor a, Tensor b) const {
  const DType dtype = a.dtype();
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  if (a.size() == 0) return conform(literal(0), dtype, shape);
  std::array operands = {std::move(a), std::move(b)};
  return record(Op::kMatmul, dtype, std::move(shape), operands, {}, origin_);
}

}  // namespace sinter
