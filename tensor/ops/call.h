// Checking the arguments of a public op, and reporting mistakes in the caller's terms.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "sinter/op.h"
#include "sinter/operand.h"
#include "sinter/small_vector.h"
#include "tensor/ops/recorder.h"

namespace sinter {

/// One call of a public op. It refers to the operands to describe them, so an op checks everything before it moves any.
class Call {
 public:
  /// `name` has static storage. Null operands are skipped; the others must be defined, and on one device.
  Call(std::string_view name, Location location, std::initializer_list<const Tensor*> operands = {});
  Call(std::string_view name, Location location, std::span<const Tensor> operands);

  /// Throws an error that names the op, the problem, the operands and the caller's line.
  [[noreturn]] void fail(ErrorCode code, std::string_view problem) const;

  /// The axis, counted from the start.
  [[nodiscard]] int axis(Axis given, int rank) const;
  /// The axes, counted from the start. None may come twice.
  [[nodiscard]] AxisList axes(const Axes& axes, int rank) const;
  /// The shape to which both broadcast.
  [[nodiscard]] Shape broadcast(const Shape& a, const Shape& b) const;

  /// Fails unless a tensor can have this shape.
  void check_shape(const Shape& shape) const;
  /// Fails unless `dtype` is one of the enumeration. The next two check that first.
  void check_dtype(DType dtype) const;
  /// Fails unless `dtype` is in the set.
  void check_dtype(DType dtype, DTypeSet allowed) const;
  /// Fails if `dtype` is an integer or boolean one that does not have this value.
  void check_fits(long double number, DType dtype) const;

  /// The recorder for an op that is one primitive, but for casts and views. Its device is `device` if there is one,
  /// else the operands', else the default.
  [[nodiscard]] Recorder primitive(std::optional<Device> device = {}) const;
  /// The same for an op that is made of several, whose nodes carry its name as their tag.
  [[nodiscard]] Recorder composition(std::optional<Device> device = {}) const;

 private:
  void check_operands();
  [[nodiscard]] Device device_for(std::optional<Device> requested) const;

  std::string_view name_;
  Location location_;
  SmallVector<const Tensor*, 3> operands_;
  std::optional<Device> device_;
};

/// The operand's tensor, or null if it is a number.
inline const Tensor* tensor_in(const Operand& operand) { return operand.is_number ? nullptr : &operand.tensor; }
/// The tensor, or null if it was left out.
inline const Tensor* tensor_in(const std::optional<Tensor>& tensor) { return tensor ? &*tensor : nullptr; }

}  // namespace sinter
