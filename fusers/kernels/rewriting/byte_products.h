// Sums of products whose factors are both quantized, taken in integers, four bytes to an instruction.
#pragma once

#include <span>

#include "ir/index_algebra.h"
#include "sinter/device.h"

namespace sinter {

struct Factors {
  ExprId vector;
  ExprId weight;
};

/// Whether the target has instructions for `ExprKind::kByteDot`.
bool multiplies_bytes(const Target& target);

/// The f32 sum of the products. It is `kNoExpr` unless each four in turn have the bytes of one word of a Q8_0 vector,
/// and weights that lie in the bytes of one word.
ExprId sum_in_integers(IndexAlgebra& algebra, std::span<const Factors> products);

}  // namespace sinter
