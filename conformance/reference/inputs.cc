#include "conformance/reference/inputs.h"

#include <cmath>
#include <numbers>
#include <random>

#include "ir/interpreter/element.h"
#include "sinter/creation.h"

namespace sinter::conformance {
namespace {

Values special_floats(DType dtype) {
  const std::uint64_t infinity = encode_element(HUGE_VAL, dtype);
  const long double greatest = decode_element(infinity - 1, dtype);
  const long double least_normal = decode_element(infinity & -infinity, dtype);
  const long double least = decode_element(1, dtype);
  const long double below_one = decode_element(encode_element(1, dtype) - 1, dtype);
  Values values = {NAN};
  for (const long double magnitude : Values{0, least, least_normal, 1e-4, 0.3, 0.5, below_one, 1, 1.5, 2, 2.5, 3,
                                            std::numbers::pi, 9, 20, 100, 1000, greatest, HUGE_VAL}) {
    values.insert(values.end(), {magnitude, -magnitude});
  }
  return values;
}

Values special_integers(DType dtype) {
  const long double lowest = decode_element(encode_element(-HUGE_VAL, dtype), dtype);
  const long double highest = decode_element(encode_element(HUGE_VAL, dtype), dtype);
  const long double width = 8.0L * item_size(dtype);
  Values values = {0, 1, 2, 3, 4, 9, 100, width - 1, width, width + 1, std::floor(highest / 3), highest - 1, highest};
  if (is_unsigned(dtype)) {
    values.push_back((highest + 1) / 2);
  } else {
    values.insert(values.end(), {-1, -2, -3, -4, -9, -100, lowest + 1, lowest});
  }
  return values;
}

Values uniform_values(std::int64_t count, DType dtype, std::uint64_t seed, double low, double high) {
  // The engine's output is fixed by the standard; that of the distributions is not.
  std::mt19937_64 engine(seed);
  Values values(count);
  for (long double& value : values) {
    value = low + (high - low) * (static_cast<long double>(engine()) * 0x1p-64L);
    if (!is_floating(dtype)) value = std::floor(value);
  }
  return values;
}

}  // namespace

Tensor tensor_of(const Values& values, const Shape& shape, DType dtype, std::optional<Device> device) {
  Bytes data;
  for (const long double value : values) append_element(data, encode_element(value, dtype), dtype);
  return tensor(data, shape, dtype, device);
}

Tensor tensor_of(const Values& values, DType dtype) { return tensor_of(values, {std::ssize(values)}, dtype); }

Values random_values(std::int64_t count, DType dtype, std::uint64_t seed) {
  if (is_floating(dtype)) return uniform_values(count, dtype, seed, -2, 2);
  std::mt19937_64 engine(seed);
  Bytes data;
  for (std::int64_t i = 0; i < count; ++i) append_element(data, dtype == boolean ? engine() & 1 : engine(), dtype);
  return values_of(data, dtype);
}

Tensor random_tensor(const Shape& shape, DType dtype, std::uint64_t seed) {
  return tensor_of(random_values(element_count(shape), dtype, seed), shape, dtype);
}

Tensor random_tensor(const Shape& shape, DType dtype, std::uint64_t seed, double low, double high) {
  return tensor_of(uniform_values(element_count(shape), dtype, seed, low, high), shape, dtype);
}

Values special_values(DType dtype) {
  if (dtype == boolean) return {0, 1};
  return is_floating(dtype) ? special_floats(dtype) : special_integers(dtype);
}

Bytes bytes_of(const Tensor& x) {
  Bytes data(x.size() * item_size(x.dtype()));
  x.read(x.dtype(), data);
  return data;
}

Values values_of(const Tensor& x) { return values_of(bytes_of(x), x.dtype()); }

Values values_of(ByteView data, DType dtype) {
  Values values(data.size() / item_size(dtype));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = decode_element(load_element(data, i, dtype), dtype);
  return values;
}

}  // namespace sinter::conformance
