// The tensor: a cheap handle to an immutable value that may not have been computed yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <new>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "sinter/device.h"
#include "sinter/dtype.h"
#include "sinter/error.h"
#include "sinter/export.h"
#include "sinter/shape.h"

namespace sinter {

class LazyValue;

/// An immutable array on a device. Copies share the value, and may be used from any thread.
class SINTER_API Tensor {
 public:
  /// A handle to nothing. Every use of it but assignment and `defined()` throws `kInvalidArgument`.
  Tensor() = default;
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : value_(std::exchange(other.value_, nullptr)) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Tensor() {
    if (value_ != nullptr) release();
  }

  /// False for a default-constructed or moved-from handle.
  [[nodiscard]] bool defined() const { return value_ != nullptr; }
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Device device() const;
  /// The number of axes.
  [[nodiscard]] int ndim() const { return static_cast<int>(shape().size()); }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return element_count(shape()); }

  /// The same value on `device`. Unless it is already there, this computes it and waits for the copy.
  [[nodiscard]] Tensor to(Device device, Location location = Location::current()) const;

  /// Computes the value and waits for it. The elements come in row-major order, converted as by `astype`.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector(Location location = Location::current()) const {
    if constexpr (std::is_same_v<T, bool>) {
      std::vector<std::uint8_t> bytes = host_vector<std::uint8_t>(size(), location);
      read(boolean, std::as_writable_bytes(std::span(bytes)), location);
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values = host_vector<T>(size(), location);
      read(dtype_of<T>, std::as_writable_bytes(std::span(values)), location);
      return values;
    }
  }

  /// The element of a tensor that has exactly one, converted as by `astype`.
  template <Element T>
  [[nodiscard]] T item(Location location = Location::current()) const {
    if (size() != 1) fail(ErrorCode::kShapeMismatch, "item: needs exactly one element", location);
    T value{};
    read(dtype_of<T>, std::as_writable_bytes(std::span(&value, 1)), location);
    return value;
  }

  /// Like `to_vector`, into the caller's memory. Throws `kShapeMismatch` unless it has room for exactly `size()`
  /// elements of `dtype`.
  void read(DType dtype, std::span<std::byte> destination, Location location = Location::current()) const;

 private:
  friend class LazyValue;

  void release() noexcept;

  // Throws an error that goes on to name this tensor and the caller's line.
  [[noreturn]] void fail(ErrorCode code, std::string_view problem, Location location) const;

  template <typename T>
  [[nodiscard]] std::vector<T> host_vector(std::int64_t count, Location location) const {
    try {
      return std::vector<T>(static_cast<std::size_t>(count));
    } catch (const std::bad_alloc&) {
      fail(ErrorCode::kOutOfMemory, "read: the host has no room for the elements", location);
    }
  }

  LazyValue* value_ = nullptr;
};

/// Computes the tensor and prints its elements, dtype and shape. Long axes are abridged.
SINTER_API std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace sinter
