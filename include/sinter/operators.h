// The operators of tensors. Each is another spelling of a function in elementwise.h.
#pragma once

#include <utility>

#include "sinter/elementwise.h"

namespace sinter {

#define SINTER_BINARY_OPERATOR(symbol, function) \
  inline Tensor operator symbol(Operand a, Operand b) { return function(std::move(a), std::move(b)); }

// `x += y` is `x = x + y`: it points this handle at a new value, and other handles keep the old one. If it throws, `x`
// is unchanged.
#define SINTER_ASSIGNING_OPERATOR(symbol, function)            \
  SINTER_BINARY_OPERATOR(symbol, function)                     \
  inline Tensor& operator symbol## = (Tensor & a, Operand b) { \
    Operand old(a, b.location);                                \
    return a = function(std::move(old), std::move(b));         \
  }

#define SINTER_UNARY_OPERATOR(symbol, function) \
  inline Tensor operator symbol(Operand x) { return function(std::move(x.tensor), x.location); }

SINTER_ASSIGNING_OPERATOR(+, add)
SINTER_ASSIGNING_OPERATOR(-, subtract)
SINTER_ASSIGNING_OPERATOR(*, multiply)
SINTER_ASSIGNING_OPERATOR(/, divide)
SINTER_ASSIGNING_OPERATOR(%, remainder)
SINTER_ASSIGNING_OPERATOR(&, bitwise_and)
SINTER_ASSIGNING_OPERATOR(|, bitwise_or)
SINTER_ASSIGNING_OPERATOR(^, bitwise_xor)
SINTER_ASSIGNING_OPERATOR(<<, bitwise_left_shift)
SINTER_ASSIGNING_OPERATOR(>>, bitwise_right_shift)

SINTER_BINARY_OPERATOR(==, equal)
SINTER_BINARY_OPERATOR(!=, not_equal)
SINTER_BINARY_OPERATOR(<, less)
SINTER_BINARY_OPERATOR(<=, less_equal)
SINTER_BINARY_OPERATOR(>, greater)
SINTER_BINARY_OPERATOR(>=, greater_equal)
SINTER_BINARY_OPERATOR(&&, logical_and)
SINTER_BINARY_OPERATOR(||, logical_or)

SINTER_UNARY_OPERATOR(-, negative)
SINTER_UNARY_OPERATOR(+, positive)
SINTER_UNARY_OPERATOR(~, bitwise_invert)
SINTER_UNARY_OPERATOR(!, logical_not)

#undef SINTER_UNARY_OPERATOR
#undef SINTER_ASSIGNING_OPERATOR
#undef SINTER_BINARY_OPERATOR

}  // namespace sinter
