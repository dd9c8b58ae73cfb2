// Which dtype an op computes in, and how its operands get there.
#pragma once

#include <initializer_list>
#include <utility>

#include "sinter/operand.h"
#include "tensor/ops/call.h"

namespace sinter {

/// The dtype of a function that is defined only for floats.
constexpr DType floating_type(DType dtype) { return is_floating(dtype) ? dtype : f32; }
/// The dtype in which a composition does its floating-point steps.
constexpr DType working_type(DType dtype) { return dtype == f64 ? f64 : f32; }

/// The signed integer dtype that has the size of a floating one.
constexpr DType bits_type(DType dtype) {
  if (is_half(dtype)) return i16;
  return dtype == f32 ? i32 : i64;
}

/// The dtype in which the operands are combined; null ones are skipped. A number counts only if it is of a higher kind
/// (boolean, integer, floating) than every tensor.
DType common_type(std::initializer_list<const Operand*> operands);

/// Checks that the operands, null ones being skipped, can be given `dtype` and be broadcast with `shape` and each
/// other. Returns the shape that they then have.
Shape check_conformable(const Call& call, std::initializer_list<const Operand*> operands, DType dtype,
                        Shape shape = {});

/// The operand's tensor, or its number as a launch argument.
inline Term to_term(Operand&& operand) {
  return operand.is_number ? argument(operand.number.value) : Term(std::move(operand.tensor));
}

}  // namespace sinter
