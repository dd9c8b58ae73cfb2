// The ops that are a matrix product: `matmul` and `linear`.
#include "sinter/linalg.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "sinter/elementwise.h"
#include "sinter/nn.h"
#include "tensor/ops/call.h"
#include "tensor/ops/named_op.h"

namespace sinter {
namespace {

// A shape as a stack of matrices.
struct Stack {
  [[nodiscard]] Shape shape() const {
    Shape all = batch;
    all.push_back(rows);
    all.push_back(columns);
    return all;
  }

  Shape batch;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

// For a shape of two axes or more.
Stack as_stack(const Shape& shape) {
  return {Shape(shape.begin(), shape.end() - 2), shape[shape.size() - 2], shape.back()};
}

// The product of all the rows of `a`, whatever its batch, with one matrix.
Tensor multiply_rows(const Recorder& r, Tensor a, Tensor matrix) {
  if (a.ndim() == 2) return r.matmul(std::move(a), std::move(matrix));
  const Shape rows = {element_count({a.shape().begin(), a.shape().end() - 1}), a.shape().back()};
  return r.matmul(r.reshape(std::move(a), rows), std::move(matrix));
}

}  // namespace

Tensor matmul(Tensor a, Tensor b, Location location) {
  const Call call("matmul", location, {&a, &b});
  const DType dtype = result_type(a.dtype(), b.dtype());
  call.check_dtype(dtype, DTypeSet::kNumeric);
  if (a.ndim() == 0 || b.ndim() == 0) call.fail(ErrorCode::kShapeMismatch, "each operand needs at least one axis");
  Stack left = a.ndim() == 1 ? Stack{.columns = a.size()} : as_stack(a.shape());
  Stack right = b.ndim() == 1 ? Stack{.rows = b.size()} : as_stack(b.shape());
  if (left.columns != right.rows) {
    call.fail(ErrorCode::kShapeMismatch,
              absl::StrFormat("the inner extents %d and %d differ", left.columns, right.rows));
  }
  const Shape batch = call.broadcast(left.batch, right.batch);
  Shape shape = batch;
  if (a.ndim() > 1) shape.push_back(left.rows);
  if (b.ndim() > 1) shape.push_back(right.columns);
  call.check_shape(shape);

  const bool one_matrix = element_count(right.batch) == 1;
  left.batch = batch;
  right.batch = one_matrix ? Shape{} : batch;
  call.check_shape(left.shape());
  call.check_shape(right.shape());

  const Recorder r = call.primitive();
  if (one_matrix) {
    Tensor matrix = r.reshape(r.cast(std::move(b), dtype), right.shape());
    return r.reshape(multiply_rows(r, r.cast(std::move(a), dtype), std::move(matrix)), shape);
  }
  Tensor lefts = r.conform(std::move(a), dtype, left.shape());
  return r.reshape(r.matmul(std::move(lefts), r.conform(std::move(b), dtype, right.shape())), shape);
}

Tensor linear(Tensor x, Tensor weight, std::optional<Tensor> bias, Location location) {
  const Call call("linear", location, {&x, &weight, tensor_in(bias)});
  const DType dtype = result_type(result_type(x.dtype(), weight.dtype()), bias ? bias->dtype() : boolean);
  call.check_dtype(dtype, DTypeSet::kNumeric);
  if (x.ndim() == 0 || weight.ndim() != 2 || x.shape().back() != weight.shape()[1]) {
    call.fail(ErrorCode::kShapeMismatch, "needs an input of shape (..., in) and a weight of shape (out, in)");
  }
  Shape shape = x.shape();
  shape.back() = weight.shape()[0];
  call.check_shape(shape);
  if (bias && !broadcasts_to(bias->shape(), {shape.back()})) {
    call.fail(ErrorCode::kShapeMismatch, absl::StrFormat("needs a bias of shape (%d)", shape.back()));
  }

  const NamedComposition named("linear", location, {&x, &weight, tensor_in(bias)});
  const Recorder r = call.composition();
  Tensor matrix = r.permute(r.cast(std::move(weight), dtype), {1, 0});
  Tensor product = multiply_rows(r, r.cast(std::move(x), dtype), std::move(matrix));
  if (bias) product = r.apply(Op::kAdd, std::move(product), r.cast(std::move(*bias), dtype));
  return named.offer(r.reshape(std::move(product), shape));
}

}  // namespace sinter
