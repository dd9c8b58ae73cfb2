#include "codegen/bit_field.h"

#include <bit>
#include <cmath>

#include "codegen/builder.h"

namespace sinter::codegen {
namespace {

constexpr int kWordBits = 32;
constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;
// One shift by this much serves all the fields that lie above a float's fraction.
constexpr int kHalfWord = 16;
// A multiple of this has no bit that a compiler can know.
constexpr std::uint32_t kAnyBits = 0x9e3779b9;
// Registers this wide come 32 at a time, and with an instruction for `a & b | c`.
constexpr int kWideVectorBytes = 64;

// The bits stay where they are, in the fraction of a float whose exponent gives the lowest of them the weight 1. That
// spares a conversion, which has a quarter of a GPU's usual rate or less.
Val read_in_place(const Val& word, int first_bit, BitField field) {
  const bool is_high = first_bit + field.width > kFractionBits;
  const int place = is_high ? first_bit - kHalfWord : first_bit;
  const int exponent = kFractionBits - place;
  const Val fraction = (is_high ? word >> kHalfWord : word) & (field.mask() << place);
  Val above = word.constant((kExponentBias + exponent) << kFractionBits);
  // NVIDIA's one instruction for `a & b | c` takes one constant, and its assembler would use two instructions rather
  // than keep the other in a register.
  if (word.builder().target().kind != DeviceKind::kCpu)
    above = above - (word.builder().hidden_zero(Type::kU32) * kAnyBits);
  const Val number = bitcast(fraction | above, Type::kF32);
  return number - (std::ldexp(1.0, exponent) + field.zero);
}

// Shifts need no constants in registers. A field whose zero is its top bit is signed once that is flipped, and one flip
// serves all the word's fields.
Val read_by_shifts(const Val& word, int first_bit, BitField field) {
  const int above = kWordBits - first_bit - field.width;
  if (field.zero != 1 << (field.width - 1)) {
    return convert(bitcast((word >> first_bit) & field.mask(), Type::kI32) - field.zero, Type::kF32);
  }
  const auto step = static_cast<int>(std::bit_ceil(static_cast<unsigned>(field.width)));
  const std::uint32_t top_bits = UINT32_MAX / ((1U << step) - 1) * (field.zero << (first_bit % step));
  return convert(bitcast((word ^ top_bits) << above, Type::kI32) >> (kWordBits - field.width), Type::kF32);
}

}  // namespace

Val read_field(const Val& word, const Val& first_bit, BitField field) {
  return convert(bitcast((word >> first_bit) & field.mask(), Type::kI32) - field.zero, Type::kF32);
}

Val read_field(const Val& word, int first_bit, BitField field, const Target& target) {
  const bool has_few_registers = target.kind == DeviceKind::kCpu && target.vector_bytes < kWideVectorBytes;
  return (has_few_registers ? read_by_shifts : read_in_place)(word, first_bit, field);
}

Val dot_bytes(const Val& small, const Val& signed_bytes) {
  if (Val native = small.builder().dot_bytes_natively(small, signed_bytes); native.defined()) return native;
  Val sum = small.builder().constant(Type::kI32, 0);
  for (int first_bit = 0; first_bit < kWordBits; first_bit += 8) {
    const Val byte = bitcast(signed_bytes << (kWordBits - 8 - first_bit), Type::kI32) >> (kWordBits - 8);
    sum = sum + (bitcast((small >> first_bit) & 0xff, Type::kI32) * byte);
  }
  return sum;
}

}  // namespace sinter::codegen
