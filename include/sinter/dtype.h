// Element types, and the C++ types that hold them on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "sinter/export.h"

namespace sinter {

/// The type of a tensor's elements.
enum class DType : std::uint8_t { kBool, kU8, kI8, kI16, kU32, kI32, kI64, kF16, kBF16, kF32, kF64 };

inline constexpr DType boolean = DType::kBool;
inline constexpr DType u8 = DType::kU8;
inline constexpr DType i8 = DType::kI8;
inline constexpr DType i16 = DType::kI16;
inline constexpr DType u32 = DType::kU32;
inline constexpr DType i32 = DType::kI32;
inline constexpr DType i64 = DType::kI64;
inline constexpr DType f16 = DType::kF16;
inline constexpr DType bf16 = DType::kBF16;
inline constexpr DType f32 = DType::kF32;
inline constexpr DType f64 = DType::kF64;

/// Every dtype, in the order of the enumeration.
inline constexpr DType kAllDTypes[] = {boolean, u8, i8, i16, u32, i32, i64, f16, bf16, f32, f64};

/// False for a number outside the enumeration that was cast to `DType`. Ops refuse those with `kInvalidArgument`.
constexpr bool is_valid(DType dtype) { return dtype <= f64; }
/// True for f16, bf16, f32 and f64.
constexpr bool is_floating(DType dtype) { return dtype == f16 || dtype == bf16 || dtype == f32 || dtype == f64; }
/// True for the signed and unsigned integers, and not for `boolean`.
constexpr bool is_integer(DType dtype) { return dtype != boolean && !is_floating(dtype); }
/// True for u8 and u32.
constexpr bool is_unsigned(DType dtype) { return dtype == u8 || dtype == u32; }
/// True for f16 and bf16, which kernels compute in f32.
constexpr bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }

/// Bytes per element. A boolean is one byte holding 0 or 1.
constexpr int item_size(DType dtype) {
  if (dtype == boolean || dtype == u8 || dtype == i8) return 1;
  if (dtype == i16 || is_half(dtype)) return 2;
  return dtype == i64 || dtype == f64 ? 8 : 4;
}

/// The dtype as it is spelled in code: "boolean", "i32", "bf16". A value outside the enumeration is "invalid".
SINTER_API std::string_view name(DType dtype);
/// Prints `name(dtype)`.
SINTER_API std::ostream& operator<<(std::ostream& out, DType dtype);

/// An IEEE binary16 number on the host. Conversion rounds once, to nearest even.
struct SINTER_API Float16 {
  Float16() = default;
  explicit Float16(double value);
  explicit operator float() const;

  std::uint16_t bits = 0;
};

/// A bfloat16 number on the host. Conversion rounds once, to nearest even.
struct SINTER_API BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator float() const;

  std::uint16_t bits = 0;
};

/// A C++ type that has the layout of some dtype.
template <typename T>
concept Element =
    std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16> || std::is_same_v<T, float> ||
    std::is_same_v<T, double> || (std::is_integral_v<T> && (std::is_signed_v<T> || sizeof(T) == 1 || sizeof(T) == 4));

/// The dtype that has the layout of `T`.
template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::is_same_v<T, bool>) return boolean;
  if (std::is_same_v<T, Float16>) return f16;
  if (std::is_same_v<T, BFloat16>) return bf16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if (std::is_unsigned_v<T>) return sizeof(T) == 1 ? u8 : u32;
  if (sizeof(T) <= 2) return sizeof(T) == 1 ? i8 : i16;
  return sizeof(T) == 4 ? i32 : i64;
}();

}  // namespace sinter
