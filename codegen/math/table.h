// A list of constants that differs between f32 and f64.
#pragma once

#include <initializer_list>
#include <span>

#include "codegen/val.h"

namespace sinter::codegen::math {

/// The coefficients of a polynomial, or the pieces of a constant that one float cannot hold.
struct Table {
  std::initializer_list<double> f32;
  std::initializer_list<double> f64;

  /// The list for the type of `x`.
  [[nodiscard]] std::span<const double> of(const Val& x) const { return x.type() == Type::kF32 ? f32 : f64; }
};

}  // namespace sinter::codegen::math
