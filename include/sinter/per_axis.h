// The argument type of the ops on signals and images for a setting that each spatial axis has.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace sinter {

/// One number for every spatial axis, as in `2`, or a pair for the height and the width, as in `{2, 1}`.
/// A pair is an error in a 1-D op.
template <typename T>
class PerAxis {
 public:
  PerAxis(T every) : values_{every, every} {}
  PerAxis(T height, T width) : values_{height, width}, is_pair_(true) {}

  /// Whether two numbers were given.
  [[nodiscard]] bool is_pair() const { return is_pair_; }
  /// The number for spatial axis 0 or 1.
  T operator[](int axis) const { return values_[axis]; }

 private:
  std::array<T, 2> values_;
  bool is_pair_ = false;
};

/// A setting that may be left out. Unlike a plain `std::optional`, it can be written as a pair in braces.
template <typename T>
class OptionalPerAxis : public std::optional<PerAxis<T>> {
 public:
  OptionalPerAxis() = default;
  OptionalPerAxis(std::nullopt_t /*none*/) {}
  OptionalPerAxis(PerAxis<T> setting) : std::optional<PerAxis<T>>(setting) {}
  OptionalPerAxis(T every) : OptionalPerAxis(PerAxis<T>(every)) {}
  OptionalPerAxis(T height, T width) : OptionalPerAxis(PerAxis<T>(height, width)) {}
};

/// A count of elements along each spatial axis.
using Extents = PerAxis<std::int64_t>;
/// The same, or nothing.
using OptionalExtents = OptionalPerAxis<std::int64_t>;

}  // namespace sinter
