// Linear algebra.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "sinter/tensor.h"

namespace sinter {

/// The matrix product over the last two axes; the others broadcast. A left operand of one axis is a row and a right one
/// a column, and the result drops the axis so added. Floats accumulate in f32 or wider, and integers wrap.
SINTER_API Tensor matmul(Tensor a, Tensor b, Location location = Location::current());

/// Multiplies the operands and sums over the labels that the output lacks, as in `einsum("bij,bjk->bik", {a, b})`.
/// A label is a letter, and `...` stands for any number of axes. Between operands, an extent of 1 broadcasts; a label
/// that comes twice in one operand takes a diagonal. Without `->`, the output is the `...` and then the labels that
/// come once, in ASCII order. Dtypes are promoted. Pairs become matmuls, the cheapest first.
SINTER_API Tensor einsum(std::string_view equation, std::vector<Tensor> operands,
                         Location location = Location::current());

/// The matrices in the last two axes, with zeros wherever `column - row > diagonal`.
SINTER_API Tensor tril(Tensor x, std::int64_t diagonal = 0, Location location = Location::current());
/// The matrices in the last two axes, with zeros wherever `column - row < diagonal`.
SINTER_API Tensor triu(Tensor x, std::int64_t diagonal = 0, Location location = Location::current());

}  // namespace sinter
