#include "ir/interpreter/element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace sinter {
namespace {

static_assert(std::endian::native == std::endian::little, "An element is the low bytes of a word");

int bit_width(DType dtype) { return 8 * item_size(dtype); }
bool is_signed(DType dtype) { return is_integer(dtype) && !is_unsigned(dtype); }

// Rounds to odd, so that rounding the result again to a narrower type is the same as rounding `value` to it once.
double to_odd_double(long double value) {
  const auto nearest = static_cast<double>(value);
  if (nearest == value || !std::isfinite(nearest) || (std::bit_cast<std::uint64_t>(nearest) & 1) != 0) return nearest;
  return std::nextafter(nearest, value > nearest ? HUGE_VAL : -HUGE_VAL);
}

std::uint64_t saturate(long double value, DType dtype) {
  if (std::isnan(value)) return 0;
  const auto limit = static_cast<long double>(std::uint64_t{1} << (bit_width(dtype) - (is_signed(dtype) ? 1 : 0)));
  const long double clamped = std::clamp(value, is_signed(dtype) ? -limit : 0, limit - 1);
  return wrap_integer(static_cast<std::uint64_t>(static_cast<std::int64_t>(clamped)), dtype);
}

}  // namespace

long double decode_element(std::uint64_t bits, DType dtype) {
  switch (dtype) {
    case f16:
      return static_cast<float>(std::bit_cast<Float16>(static_cast<std::uint16_t>(bits)));
    case bf16:
      return static_cast<float>(std::bit_cast<BFloat16>(static_cast<std::uint16_t>(bits)));
    case f32:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case f64:
      return std::bit_cast<double>(bits);
    default:
      return static_cast<long double>(decode_integer(bits, dtype));
  }
}

std::uint64_t encode_element(long double value, DType dtype) {
  switch (dtype) {
    case boolean:
      return value != 0 ? 1 : 0;
    case f16:
      return Float16(to_odd_double(value)).bits;
    case bf16:
      return BFloat16(to_odd_double(value)).bits;
    case f32:
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case f64:
      return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    default:
      return saturate(value, dtype);
  }
}

std::int64_t decode_integer(std::uint64_t bits, DType dtype) {
  if (!is_signed(dtype)) return static_cast<std::int64_t>(wrap_integer(bits, dtype));
  const int unused = 64 - bit_width(dtype);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

std::uint64_t wrap_integer(std::uint64_t value, DType dtype) {
  return value & (~std::uint64_t{0} >> (64 - bit_width(dtype)));
}

std::uint64_t cast_element(std::uint64_t bits, DType from, DType to) {
  if (is_integer(from) && is_integer(to)) return wrap_integer(decode_integer(bits, from), to);
  return encode_element(decode_element(bits, from), to);
}

std::uint64_t load_element(ByteView data, std::size_t index, DType dtype) {
  const auto size = static_cast<std::size_t>(item_size(dtype));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &data[index * size], size);
  return bits;
}

void append_element(Bytes& data, std::uint64_t bits, DType dtype) {
  for (int shift = 0; shift < bit_width(dtype); shift += 8) data.push_back(static_cast<std::byte>(bits >> shift));
}

}  // namespace sinter
