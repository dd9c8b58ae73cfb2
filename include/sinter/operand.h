// The argument types of ops: C++ numbers, tensors-or-numbers, flags and axes. Callers rarely name them.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#include "sinter/dtype.h"
#include "sinter/error.h"
#include "sinter/tensor.h"

namespace sinter {

/// A C++ number with all its bits. It is weakly typed: beside a tensor of its own kind, it takes that tensor's dtype.
struct Number {
  static_assert(std::numeric_limits<long double>::digits >= 64, "long double must hold every 64-bit integer");

  template <typename T>
    requires std::is_arithmetic_v<T>
  Number(T number)
      : value(static_cast<long double>(number)),
        default_dtype(std::is_same_v<T, bool> ? boolean : (std::is_integral_v<T> ? i64 : f32)) {}

  long double value;
  /// The dtype that it has where no tensor decides: `boolean`, i64 or f32.
  DType default_dtype;
};

/// A tensor or a number, and the place where it was written, which an operator has no other way to learn.
struct Operand {
  Operand(Tensor value, Location where = Location::current()) : tensor(std::move(value)), location(where) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T value, Location where = Location::current()) : number(value), is_number(true), location(where) {}

  Tensor tensor;
  Number number = false;
  bool is_number = false;
  Location location;
};

/// A `bool` that no number converts to, so that `sum(x, 0, 1)` does not compile.
class Flag {
 public:
  template <std::same_as<bool> T>
  constexpr Flag(T value) : value_(value) {}

  constexpr operator bool() const { return value_; }

 private:
  bool value_;
};

/// An integer type other than `bool`, so that `sum(x, true)` does not compile.
template <typename T>
concept AxisIndex = std::integral<T> && !std::same_as<T, bool>;

/// One axis, which a `bool` or a float is not: `sort(x, true)` does not compile. A negative axis counts from the end.
class Axis {
 public:
  template <AxisIndex T>
  constexpr Axis(T axis) : value_(static_cast<std::int64_t>(axis)) {
    // An unsigned number that has wrapped around stays out of range.
    if (std::is_unsigned_v<T> && value_ < 0) value_ = std::numeric_limits<std::int64_t>::max();
  }

  /// The axis as it was given.
  [[nodiscard]] constexpr std::int64_t value() const { return value_; }

 private:
  std::int64_t value_;
};

/// One axis, a list of axes, or all of them. A negative axis counts from the end. `{}` is the list of no axes.
class Axes {
 public:
  template <std::convertible_to<Axis> T>
  Axes(T axis) : list_{Axis(axis).value()} {}
  Axes(std::initializer_list<Axis> axes) { append(axes); }
  /// From a `std::vector`, a `std::array`, a `Shape` or the like.
  template <typename List>
    requires requires(const List& list) {
      { *list.begin() } -> std::convertible_to<Axis>;
    }
  Axes(const List& axes) {
    append(axes);
  }

  /// Every axis, in order.
  static Axes all() {
    Axes axes(std::initializer_list<Axis>{});
    axes.is_all_ = true;
    return axes;
  }

  /// Whether this is `all()`.
  [[nodiscard]] bool is_all() const { return is_all_; }
  /// The axes as they were given.
  [[nodiscard]] const Shape& list() const { return list_; }

 private:
  void append(const auto& axes) {
    for (const Axis axis : axes) list_.push_back(axis.value());
  }

  Shape list_;
  bool is_all_ = false;
};

}  // namespace sinter
