// Making tensors. Without a device they go on `default_device()`, and the `_like` forms on that of their model.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "sinter/elementwise.h"
#include "sinter/operand.h"
#include "sinter/tensor.h"

namespace sinter {

/// Copies the bytes of dense row-major elements of `dtype`. For `boolean`, every byte but 0 is true.
SINTER_API Tensor tensor(std::span<const std::byte> data, Shape shape, DType dtype, std::optional<Device> device = {},
                         Location location = Location::current());

/// Copies the row-major elements of a vector, a span or an array. The dtype is that of their C++ type.
template <std::ranges::contiguous_range Range>
  requires Element<std::ranges::range_value_t<Range>>
Tensor tensor(const Range& values, Shape shape, std::optional<Device> device = {},
              Location location = Location::current()) {
  return tensor(std::as_bytes(std::span(values)), std::move(shape), dtype_of<std::ranges::range_value_t<Range>>, device,
                location);
}

/// The same from a braced list.
template <Element T>
Tensor tensor(std::initializer_list<T> values, Shape shape, std::optional<Device> device = {},
              Location location = Location::current()) {
  return tensor(std::span(values), std::move(shape), device, location);
}

/// The same from `std::vector<bool>`, whose elements are packed.
SINTER_API Tensor tensor(const std::vector<bool>& values, Shape shape, std::optional<Device> device = {},
                         Location location = Location::current());

/// A tensor of one axis that holds `values`.
template <std::ranges::sized_range Range>
  requires Element<std::ranges::range_value_t<Range>>
Tensor tensor(const Range& values) {
  return tensor(values, Shape{static_cast<std::int64_t>(std::ranges::size(values))});
}

/// The same from a braced list.
template <Element T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(std::span(values));
}

/// A tensor of no axes that holds `value`. The dtype is that of its C++ type.
template <Element T>
Tensor tensor(T value, std::optional<Device> device = {}, Location location = Location::current()) {
  return tensor(std::span(&value, 1), Shape{}, device, location);
}

// The same calls with a dtype, to which the values are converted as by `astype`. Its type is a template parameter so
// that `{}` never means `boolean`.

/// `values` in `shape`, as `dtype`.
template <std::ranges::sized_range Range, std::same_as<DType> D>
  requires Element<std::ranges::range_value_t<Range>>
Tensor tensor(const Range& values, Shape shape, D dtype, std::optional<Device> device = {},
              Location location = Location::current()) {
  return astype(tensor(values, std::move(shape), device, location), dtype, location);
}
/// The same from a braced list.
template <Element T, std::same_as<DType> D>
Tensor tensor(std::initializer_list<T> values, Shape shape, D dtype, std::optional<Device> device = {},
              Location location = Location::current()) {
  return tensor(std::span(values), std::move(shape), dtype, device, location);
}
/// `values` along one axis, as `dtype`.
template <std::ranges::sized_range Range, std::same_as<DType> D>
  requires Element<std::ranges::range_value_t<Range>>
Tensor tensor(const Range& values, D dtype, std::optional<Device> device = {},
              Location location = Location::current()) {
  return tensor(values, Shape{static_cast<std::int64_t>(std::ranges::size(values))}, dtype, device, location);
}
/// The same from a braced list.
template <Element T, std::same_as<DType> D>
Tensor tensor(std::initializer_list<T> values, D dtype, std::optional<Device> device = {},
              Location location = Location::current()) {
  return tensor(std::span(values), dtype, device, location);
}
/// `value` with no axes, as `dtype`.
template <Element T, std::same_as<DType> D>
Tensor tensor(T value, D dtype, std::optional<Device> device = {}, Location location = Location::current()) {
  return astype(tensor(value, device, location), dtype, location);
}

/// A tensor of zeros, by default in f32. Like the other fills, it takes no memory until something needs it stored.
SINTER_API Tensor zeros(const Shape& shape, std::optional<DType> dtype = {}, std::optional<Device> device = {},
                        Location location = Location::current());
/// A tensor of ones, by default in f32.
SINTER_API Tensor ones(const Shape& shape, std::optional<DType> dtype = {}, std::optional<Device> device = {},
                       Location location = Location::current());
/// A tensor filled with `value`. The dtype defaults to `boolean`, i64 or f32, by the kind of the value.
SINTER_API Tensor full(const Shape& shape, Number value, std::optional<DType> dtype = {},
                       std::optional<Device> device = {}, Location location = Location::current());

/// Zeros with the shape of `x`, and by default its dtype and device.
SINTER_API Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {}, std::optional<Device> device = {},
                             Location location = Location::current());
/// Ones with the shape of `x`, and by default its dtype and device.
SINTER_API Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {}, std::optional<Device> device = {},
                            Location location = Location::current());
/// `value` with the shape of `x`, and by default its dtype and device.
SINTER_API Tensor full_like(const Tensor& x, Number value, std::optional<DType> dtype = {},
                            std::optional<Device> device = {}, Location location = Location::current());

/// 0, 1, 2 and so on, below `stop`. The dtype defaults to i64, or to f32 if `stop` is a floating-point number.
SINTER_API Tensor arange(Number stop, std::optional<DType> dtype = {}, std::optional<Device> device = {},
                         Location location = Location::current());
/// `start`, `start + step` and so on, short of `stop`. The dtype defaults to i64, or to f32 if any is floating-point.
SINTER_API Tensor arange(Number start, Number stop, Number step = 1, std::optional<DType> dtype = {},
                         std::optional<Device> device = {}, Location location = Location::current());
/// The same with a step of 1.
inline Tensor arange(Number start, Number stop, std::optional<DType> dtype, std::optional<Device> device = {},
                     Location location = Location::current()) {
  return arange(start, stop, 1, dtype, device, location);
}
/// `count` evenly spaced values of a floating dtype, the first being `start` and the last `stop`.
SINTER_API Tensor linspace(double start, double stop, std::int64_t count, DType dtype = f32,
                           std::optional<Device> device = {}, Location location = Location::current());

/// The identity matrix.
SINTER_API Tensor eye(std::int64_t size, DType dtype = f32, std::optional<Device> device = {},
                      Location location = Location::current());
/// A matrix with ones where `column - row == diagonal`, and zeros elsewhere, by default in f32.
SINTER_API Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t diagonal = 0,
                      std::optional<DType> dtype = {}, std::optional<Device> device = {},
                      Location location = Location::current());
/// The same on the main diagonal.
inline Tensor eye(std::int64_t rows, std::int64_t columns, DType dtype, std::optional<Device> device = {},
                  Location location = Location::current()) {
  return eye(rows, columns, 0, dtype, device, location);
}

// The same calls with a device in place of the arguments that have defaults.

/// A tensor of one axis that holds `values`, on `device`. It is a template so that `{}` still means a shape.
template <std::ranges::sized_range Range, std::same_as<Device> D>
  requires Element<std::ranges::range_value_t<Range>>
Tensor tensor(const Range& values, D device) {
  return tensor(values, Shape{static_cast<std::int64_t>(std::ranges::size(values))}, device);
}
/// The same from a braced list.
template <Element T, std::same_as<Device> D>
Tensor tensor(std::initializer_list<T> values, D device) {
  return tensor(std::span(values), device);
}
/// f32 zeros on `device`.
inline Tensor zeros(const Shape& shape, Device device, Location location = Location::current()) {
  return zeros(shape, f32, device, location);
}
/// f32 ones on `device`.
inline Tensor ones(const Shape& shape, Device device, Location location = Location::current()) {
  return ones(shape, f32, device, location);
}
/// `value` in its default dtype, on `device`.
inline Tensor full(const Shape& shape, Number value, Device device, Location location = Location::current()) {
  return full(shape, value, std::nullopt, device, location);
}
/// `zeros_like(x)` on `device`.
inline Tensor zeros_like(const Tensor& x, Device device, Location location = Location::current()) {
  return zeros_like(x, std::nullopt, device, location);
}
/// `ones_like(x)` on `device`.
inline Tensor ones_like(const Tensor& x, Device device, Location location = Location::current()) {
  return ones_like(x, std::nullopt, device, location);
}
/// `full_like(x, value)` on `device`.
inline Tensor full_like(const Tensor& x, Number value, Device device, Location location = Location::current()) {
  return full_like(x, value, std::nullopt, device, location);
}
/// `arange(stop)` on `device`.
inline Tensor arange(Number stop, Device device, Location location = Location::current()) {
  return arange(stop, std::nullopt, device, location);
}
/// `arange(start, stop)` on `device`.
inline Tensor arange(Number start, Number stop, Device device, Location location = Location::current()) {
  return arange(start, stop, 1, std::nullopt, device, location);
}
/// `arange(start, stop, step)` on `device`.
inline Tensor arange(Number start, Number stop, Number step, Device device, Location location = Location::current()) {
  return arange(start, stop, step, std::nullopt, device, location);
}
/// `linspace` in f32, on `device`.
inline Tensor linspace(double start, double stop, std::int64_t count, Device device,
                       Location location = Location::current()) {
  return linspace(start, stop, count, f32, device, location);
}
/// The f32 identity matrix on `device`.
inline Tensor eye(std::int64_t size, Device device, Location location = Location::current()) {
  return eye(size, f32, device, location);
}
/// `eye(rows, columns)` on `device`.
inline Tensor eye(std::int64_t rows, std::int64_t columns, Device device, Location location = Location::current()) {
  return eye(rows, columns, 0, f32, device, location);
}
/// `eye(rows, columns, diagonal)` on `device`.
inline Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, Device device,
                  Location location = Location::current()) {
  return eye(rows, columns, diagonal, f32, device, location);
}

}  // namespace sinter
