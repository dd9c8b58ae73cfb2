// The primitives as functions of tensors, from which the public ops are written.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tensor/ops/shapes.h"
#include "tensor/record.h"

namespace sinter {

/// A tensor, or a number that takes the dtype and shape of whatever it is combined with.
struct Term {
  Term(Tensor value) : tensor(std::move(value)) {}
  Term(Op source_op, long double value) : source(source_op), number(value) {}

  Tensor tensor;
  /// For a number, `kConstant` or `kScalar`.
  Op source = Op::kConstant;
  long double number = 0;
};

/// A number that is part of an op's definition. It is compiled into kernels.
inline Term literal(long double value) { return {Op::kConstant, value}; }
/// A number that may differ from call to call. It reaches kernels as a launch argument.
inline Term argument(long double value) { return {Op::kScalar, value}; }

/// Records primitives for one call of a public op. It checks nothing, records nothing that would do nothing, and turns
/// the results of empty operands into fills.
///
/// A by-value parameter lives to the end of the caller's statement, and until then would look like a handle that the
/// user holds. So a public op moves from each of its parameters; copies in its own locals do no harm.
class Recorder {
 public:
  Recorder(Device device, Origin origin) : device_(device), origin_(origin) {}

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Origin& origin() const { return origin_; }

  /// The term, cast to `dtype` and broadcast to `shape`.
  [[nodiscard]] Tensor conform(Term term, DType dtype, const Shape& shape) const;
  /// Each element's row-major position.
  [[nodiscard]] Tensor iota(Shape shape) const;
  /// An i64 launch argument with these bits.
  [[nodiscard]] Tensor scalar_word(std::uint64_t bits, Shape shape) const;

  [[nodiscard]] Tensor cast(Tensor x, DType dtype) const;
  [[nodiscard]] Tensor bitcast(Tensor x, DType dtype) const;
  [[nodiscard]] Tensor apply(Op op, Tensor x) const;
  /// At least one term is a tensor. Two tensors have one dtype, and are broadcast.
  [[nodiscard]] Tensor apply(Op op, Term a, Term b) const;
  /// The same, and the condition has the shape of the result.
  [[nodiscard]] Tensor select(Tensor condition, Term a, Term b) const;
  /// `key` and `counter` come from `scalar_word`, and have the shape of `position`.
  [[nodiscard]] Tensor random_bits(Tensor position, Tensor key, Tensor counter) const;

  [[nodiscard]] Tensor view(Tensor x, const View& view) const;
  [[nodiscard]] Tensor reshape(Tensor x, const Shape& shape) const;
  [[nodiscard]] Tensor broadcast(Tensor x, const Shape& shape) const;
  [[nodiscard]] Tensor permute(Tensor x, const AxisList& order) const;
  /// Exchanges the last two axes.
  [[nodiscard]] Tensor transpose(Tensor x) const;
  /// The parts have one dtype, and there is at least one.
  [[nodiscard]] Tensor concat(std::vector<Tensor> parts, int axis) const;
  /// `indices` is 1-D i64.
  [[nodiscard]] Tensor take(Tensor x, Tensor indices, int axis) const;

  /// `indices` is 1-D i64 and not empty, and has equal ones side by side.
  [[nodiscard]] Tensor scatter(Tensor x, Tensor indices, Tensor updates, int axis) const;
  /// `keys`, if it is defined, has the shape of `x`.
  [[nodiscard]] Tensor scan(Tensor x, int axis, Tensor keys = {}) const;
  /// `keys` are integers.
  [[nodiscard]] Tensor argsort(Tensor keys, int axis) const;

  /// Over nothing, the greatest element is 0 and the least is 1, which is what `any` and `all` need.
  [[nodiscard]] Tensor reduce(Op op, Tensor x, const AxisList& axes, bool keepdims) const;
  /// The sum of a floating tensor over `axes`, divided by their count less `correction`.
  [[nodiscard]] Tensor mean(Tensor x, const AxisList& axes, bool keepdims, double correction = 0) const;
  /// The operands have one dtype and one batch shape.
  [[nodiscard]] Tensor matmul(Tensor a, Tensor b) const;

 private:
  [[nodiscard]] Tensor unary(Op op, DType dtype, Tensor x) const;

  Device device_;
  Origin origin_;
};

}  // namespace sinter
