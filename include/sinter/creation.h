// Making tensors. Without a device they go on `default_device()`, and the `_like` forms on that of their model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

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

/// A tensor of zeros. Like the other fills, it takes no memory until something needs it stored.
SINTER_API Tensor zeros(const Shape& shape, DType dtype = f32, std::optional<Device> device = {},
                        Location location = Location::current());
/// A tensor of ones.
SINTER_API Tensor ones(const Shape& shape, DType dtype = f32, std::optional<Device> device = {},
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
/// `count` evenly spaced values of a floating dtype, the first being `start` and the last `stop`.
SINTER_API Tensor linspace(double start, double stop, std::int64_t count, DType dtype = f32,
                           std::optional<Device> device = {}, Location location = Location::current());

/// The identity matrix.
SINTER_API Tensor eye(std::int64_t size, DType dtype = f32, std::optional<Device> device = {},
                      Location location = Location::current());
/// A matrix with ones where `column - row == diagonal`, and zeros elsewhere.
SINTER_API Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t diagonal = 0, DType dtype = f32,
                      std::optional<Device> device = {}, Location location = Location::current());

}  // namespace sinter
