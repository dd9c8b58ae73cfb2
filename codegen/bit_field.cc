#include "codegen/bit_field.h"

#include <cmath>

namespace sinter::codegen {
namespace {

constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;
// One shift by this much serves all the fields that lie above a float's fraction.
constexpr int kHalfWord = 16;

}  // namespace

Val read_field(const Val& word, const Val& first_bit, BitField field) {
  return convert(bitcast((word >> first_bit) & field.mask(), Type::kI32) - field.zero, Type::kF32);
}

// The bits stay where they are, in the fraction of a float whose exponent gives the lowest of them the weight 1.
Val read_field(const Val& word, int first_bit, BitField field) {
  const bool is_high = first_bit + field.width > kFractionBits;
  const int place = is_high ? first_bit - kHalfWord : first_bit;
  const int exponent = kFractionBits - place;
  const Val fraction = (is_high ? word >> kHalfWord : word) & (field.mask() << place);
  const Val number = bitcast(fraction | ((kExponentBias + exponent) << kFractionBits), Type::kF32);
  return number - (std::ldexp(1.0, exponent) + field.zero);
}

}  // namespace sinter::codegen
