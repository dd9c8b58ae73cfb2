// Reading an einsum's equation, and checking it against the operands.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "tensor/ops/call.h"

namespace sinter {

/// The label of each of some axes. A letter is its character; the axes of `...` are 0, 1 and so on from the last.
using Labels = AxisList;
/// A number for each label.
using ByLabel = std::array<std::int64_t, std::numeric_limits<signed char>::max() + 1>;

/// An equation with its ellipses and its output written out.
struct EinsumEquation {
  /// Fails, saying what is wrong, unless `text` is well formed and fits the operands' shapes.
  EinsumEquation(const Call& call, std::string_view text, std::span<const Tensor> operands);

  /// The extents of these labels.
  [[nodiscard]] Shape shape_of(const Labels& labels) const;

  std::vector<Labels> inputs;
  Labels output;
  /// After broadcasting.
  ByLabel extents;
};

}  // namespace sinter
