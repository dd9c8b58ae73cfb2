// A value in the kernel being built, with the operators that make emitters read like the code they emit.
//
// A `Val` has one lane or several. Operations work lane by lane, and a value of one lane goes with any number.
// Nothing here is contracted or reassociated, on any target: each operation rounds as it is written.
#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

#include "sinter/small_vector.h"

namespace sinter::codegen {

class Builder;

/// The types that kernels compute in. Narrower dtypes are widened when they are loaded.
enum class Type : std::uint8_t { kBool, kI32, kU32, kI64, kU64, kF32, kF64 };

constexpr bool is_float(Type type) { return type == Type::kF32 || type == Type::kF64; }
constexpr bool is_signed(Type type) { return type == Type::kI32 || type == Type::kI64; }
constexpr int bit_width(Type type) {
  if (type == Type::kBool) return 1;
  return type == Type::kI64 || type == Type::kU64 || type == Type::kF64 ? 64 : 32;
}
/// The integers as wide as `type`.
constexpr Type signed_type(Type type) { return bit_width(type) == 64 ? Type::kI64 : Type::kI32; }
constexpr Type unsigned_type(Type type) { return bit_width(type) == 64 ? Type::kU64 : Type::kU32; }

template <typename T>
concept Number = std::is_arithmetic_v<T>;

class Val {
 public:
  /// Opaque `mlir::Value`s: one vector on the CPU, and one scalar per lane on a GPU.
  using Parts = SmallVector<const void*, 4>;

  Val() = default;
  Val(Builder& builder, Type type, int lanes, Parts parts)
      : builder_(&builder), type_(type), lanes_(lanes), parts_(std::move(parts)) {}

  explicit operator bool() const = delete;  // A kernel's condition is not known while it is built.
  [[nodiscard]] bool defined() const { return builder_ != nullptr; }
  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] int lanes() const { return lanes_; }
  [[nodiscard]] const Parts& parts() const { return parts_; }

  /// A constant of this value's type, or of another.
  template <Number T>
  [[nodiscard]] Val constant(T value) const {
    return constant(type_, value);
  }
  template <Number T>
  [[nodiscard]] Val constant(Type type, T value) const {
    return is_float(type) ? float_constant(type, static_cast<double>(value))
                          : integer_constant(type, static_cast<std::int64_t>(value));
  }

 private:
  [[nodiscard]] Val float_constant(Type type, double value) const;
  [[nodiscard]] Val integer_constant(Type type, std::int64_t value) const;

  Builder* builder_ = nullptr;
  Type type_ = Type::kBool;
  int lanes_ = 0;
  Parts parts_;
};

using Vals = std::vector<Val>;

// Both operands have one type, which a literal takes on.
#define SINTER_BINARY(function)                                                    \
  Val function(const Val& a, const Val& b);                                        \
  Val function(const Val& a, Number auto b) { return function(a, a.constant(b)); } \
  Val function(Number auto a, const Val& b) { return function(b.constant(a), b); }

SINTER_BINARY(operator+)
SINTER_BINARY(operator-)
SINTER_BINARY(operator*)
// Float division is correctly rounded, except in f32 on Vulkan: 2.5 ULP for divisors from 2^-126 to 2^126.
// Integer division and `%` take a dividend that is not negative and a divisor above zero.
SINTER_BINARY(operator/)
SINTER_BINARY(operator%)
SINTER_BINARY(operator&)
SINTER_BINARY(operator|)
SINTER_BINARY(operator^)
// The count is less than the width. `>>` keeps the sign of a signed type.
SINTER_BINARY(operator<<)
SINTER_BINARY(operator>>)
// With a NaN, only `!=` is true.
SINTER_BINARY(operator==)
SINTER_BINARY(operator!=)
SINTER_BINARY(operator<)
SINTER_BINARY(operator<=)
SINTER_BINARY(operator>)
SINTER_BINARY(operator>=)
// A NaN in either operand gives NaN.
SINTER_BINARY(min)
SINTER_BINARY(max)
SINTER_BINARY(copysign)
#undef SINTER_BINARY

Val operator-(const Val& a);
/// Inverts a boolean, or every bit of an integer.
Val operator~(const Val& a);

Val select(const Val& condition, const Val& if_true, const Val& if_false);
Val select(const Val& condition, const Val& if_true, Number auto if_false) {
  return select(condition, if_true, if_true.constant(if_false));
}
Val select(const Val& condition, Number auto if_true, const Val& if_false) {
  return select(condition, if_false.constant(if_true), if_false);
}

/// `a * b + c`. It rounds once where `has_fma` holds, and once or twice elsewhere.
Val mad(const Val& a, const Val& b, const Val& c);
Val mad(const Val& a, Number auto b, const Val& c) { return mad(a, a.constant(b), c); }
Val mad(const Val& a, const Val& b, Number auto c) { return mad(a, b, a.constant(c)); }
Val mad(const Val& a, Number auto b, Number auto c) { return mad(a, a.constant(b), a.constant(c)); }
/// Whether `mad` is sure to round once on the target of `a`. Vulkan does not promise it.
bool has_fma(const Val& a);
/// Whether `/` and `sqrt` are correctly rounded on the target of `a`, which is everywhere but on Vulkan.
bool has_exact_division(const Val& a);

Val abs(const Val& a);
Val floor(const Val& a);
Val ceil(const Val& a);
Val trunc(const Val& a);
Val round_even(const Val& a);
/// Correctly rounded, except on Vulkan, where it is only as good as `1 / inversesqrt(a)`.
Val sqrt(const Val& a);
Val is_nan(const Val& a);

/// Whether the target of `a` has the three instructions below for its type. Only CUDA does, for f32.
bool has_approximations(const Val& a);
/// Within 2 ULP, 1 ULP and 2 ULP. They take subnormal operands as zero, and flush subnormal results.
Val approximate_exp2(const Val& a);
Val approximate_reciprocal(const Val& a);
Val approximate_rsqrt(const Val& a);

/// Converts the value as C++ does. A float must fit the integer that it becomes.
Val convert(const Val& a, Type type);
/// The same bits as another type of the same width.
Val bitcast(const Val& a, Type type);
/// The high half of the product of two u32.
Val multiply_high(const Val& a, const Val& b);

/// Replaces `state` with `step(state)` for as long as `condition(state)` holds in any lane. So a step must leave alone
/// the lanes that are finished.
Vals repeat_while(const Vals& state, const std::function<Val(const Vals&)>& condition,
                  const std::function<Vals(const Vals&)>& step);

}  // namespace sinter::codegen
