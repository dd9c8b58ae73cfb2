#include "tensor/ops/promotion.h"

#include <string>

#include "sinter/elementwise.h"

namespace sinter {
namespace {

enum class Kind : std::uint8_t { kBoolean, kInteger, kFloating };

Kind kind_of(DType dtype) {
  if (dtype == boolean) return Kind::kBoolean;
  return is_floating(dtype) ? Kind::kFloating : Kind::kInteger;
}

}  // namespace

DType result_type(DType a, DType b) {
  if (!is_valid(a) || !is_valid(b)) {
    throw Error(ErrorCode::kInvalidArgument,
                "result_type: " + std::to_string(static_cast<int>(is_valid(a) ? b : a)) + " is not a dtype");
  }
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_half(a) && is_half(b)) return f32;
  // A signed and an unsigned integer meet in a signed one that holds all the values of both.
  if (is_unsigned(a) != is_unsigned(b)) {
    DType& without_sign = is_unsigned(a) ? a : b;
    without_sign = without_sign == u8 ? i16 : i64;
  }
  return item_size(a) > item_size(b) ? a : b;
}

DType common_type(std::initializer_list<const Operand*> operands) {
  DType of_tensors = boolean;
  DType of_numbers = boolean;
  for (const Operand* operand : operands) {
    if (operand == nullptr) continue;
    if (operand->is_number) {
      of_numbers = result_type(of_numbers, operand->number.default_dtype);
    } else {
      of_tensors = result_type(of_tensors, operand->tensor.dtype());
    }
  }
  return kind_of(of_numbers) > kind_of(of_tensors) ? of_numbers : of_tensors;
}

Shape check_conformable(const Call& call, std::initializer_list<const Operand*> operands, DType dtype, Shape shape) {
  for (const Operand* operand : operands) {
    if (operand == nullptr) continue;
    if (operand->is_number) {
      call.check_fits(operand->number.value, dtype);
    } else {
      shape = shape.empty() ? operand->tensor.shape() : call.broadcast(shape, operand->tensor.shape());
    }
  }
  return shape;
}

}  // namespace sinter
