#include "codegen/storage.h"

#include "codegen/builder.h"

namespace sinter::codegen {
namespace {

constexpr std::uint32_t kF32Magnitude = 0x7fffffff;
constexpr std::uint32_t kF32Infinity = 0x7f800000;
// The difference of the two exponent biases, in the place of an f32's exponent.
constexpr std::uint32_t kF16Rebias = (127 - 15) << 23;
// An f16 subnormal is a count of this.
constexpr double kF16Quantum = 0x1p-24;

// Drops the low `count` bits, rounding to nearest even.
Val shift_rounding(const Val& bits, int count) {
  return (bits + ((1U << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Val narrow_to_bf16(const Val& value) {
  constexpr std::uint32_t kNan = 0x7fc0;
  return select(is_nan(value), kNan, shift_rounding(bitcast(value, Type::kU32), 16));
}

Val narrow_to_f16(const Val& value) {
  constexpr std::uint32_t kInfinity = 0x7c00;
  constexpr std::uint32_t kNan = 0x7e00;
  constexpr std::uint32_t kLeastNormal = kF16Rebias + (1U << 23);
  const Val bits = bitcast(value, Type::kU32);
  const Val magnitude = bits & kF32Magnitude;
  const Val normal = min(shift_rounding(magnitude - kF16Rebias, 13), kInfinity);
  // The last place of 0.5 is worth one quantum, so the addition does the rounding and leaves the count in the low bits.
  const Val subnormal = bitcast(bitcast(magnitude, Type::kF32) + 0.5, Type::kU32) & 0x7ff;
  const Val finite = select(magnitude < kLeastNormal, subnormal, normal);
  return select(magnitude > kF32Infinity, kNan, finite) | ((bits >> 16) & 0x8000);
}

Val widen_f16(const Val& bits) {
  const Val magnitude = bits & 0x7fff;
  const Val normal = (magnitude << 13) + kF16Rebias;
  const Val subnormal = bitcast(convert(bitcast(magnitude, Type::kI32), Type::kF32) * kF16Quantum, Type::kU32);
  const Val result = select(magnitude < 0x400, subnormal, select(magnitude < 0x7c00, normal, normal | kF32Infinity));
  return bitcast(result | ((bits & 0x8000) << 16), Type::kF32);
}

}  // namespace

Type compute_type(DType dtype) {
  if (dtype == boolean) return Type::kBool;
  if (is_floating(dtype)) return dtype == f64 ? Type::kF64 : Type::kF32;
  if (is_unsigned(dtype)) return Type::kU32;
  return dtype == i64 ? Type::kI64 : Type::kI32;
}

Val from_bits(const Val& bits, DType dtype) {
  if (dtype == boolean) return bits != 0;
  if (dtype == bf16) return bitcast(bits << 16, Type::kF32);
  if (dtype == f16) {
    const Val native = bits.builder().widen_natively(bits, dtype);
    return native.defined() ? native : widen_f16(bits);
  }
  const Val value = bitcast(bits, compute_type(dtype));
  const int spare = 32 - (8 * item_size(dtype));
  return dtype == i8 || dtype == i16 ? (value << spare) >> spare : value;
}

Val to_bits(const Val& value, DType dtype) {
  if (dtype == boolean) return convert(value, Type::kU32);
  if (is_half(dtype)) {
    Val native = value.builder().narrow_natively(value, dtype);
    if (native.defined()) return native;
    return dtype == f16 ? narrow_to_f16(value) : narrow_to_bf16(value);
  }
  const Val bits = bitcast(value, bits_type(dtype));
  return item_size(dtype) < 4 ? bits & ((1U << (8 * item_size(dtype))) - 1) : bits;
}

Val round_to(const Val& value, DType dtype) {
  return dtype == boolean || item_size(dtype) >= 4 ? value : from_bits(to_bits(value, dtype), dtype);
}

}  // namespace sinter::codegen
