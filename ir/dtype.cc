#include "sinter/dtype.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <ostream>

namespace sinter {
namespace {

constexpr int kF16Fraction = 10;
constexpr int kBF16Fraction = 7;
constexpr unsigned kSignBit = 0x8000;

// The nearest 16-bit float that has `fraction` bits after the point.
std::uint16_t narrow(double value, int fraction) {
  const int bias = (1 << (14 - fraction)) - 1;
  const unsigned infinity = (2U * bias + 1) << fraction;
  const unsigned sign = std::signbit(value) ? kSignBit : 0;
  if (std::isnan(value)) return sign | infinity | (1U << (fraction - 1));
  if (std::isinf(value)) return sign | infinity;
  const int exponent = value == 0 ? 1 - bias : std::max(std::ilogb(value), 1 - bias);
  // The significand includes its leading one, so adding it to the exponent field also carries when it rounds up.
  const auto significand = static_cast<unsigned>(std::nearbyint(std::scalbn(std::abs(value), fraction - exponent)));
  return sign | std::min((static_cast<unsigned>(exponent + bias - 1) << fraction) + significand, infinity);
}

}  // namespace

std::string_view name(DType dtype) {
  constexpr std::string_view kNames[] = {"boolean", "u8",  "i8",   "i16", "u32", "i32",
                                         "i64",     "f16", "bf16", "f32", "f64"};
  return is_valid(dtype) ? kNames[static_cast<std::size_t>(dtype)] : "invalid";
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name(dtype); }

Float16::Float16(double value) : bits(narrow(value, kF16Fraction)) {}

Float16::operator float() const {
  const int exponent = (bits >> kF16Fraction) & 0x1f;
  const int fraction = bits & 0x3ff;
  float magnitude = fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  if (exponent == 0) {
    magnitude = std::scalbn(static_cast<float>(fraction), -24);
  } else if (exponent != 0x1f) {
    magnitude = std::scalbn(static_cast<float>(fraction | 0x400), exponent - 25);
  }
  return (bits & kSignBit) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(double value) : bits(narrow(value, kBF16Fraction)) {}

BFloat16::operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }

}  // namespace sinter
