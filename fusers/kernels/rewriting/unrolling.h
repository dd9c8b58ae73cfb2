// Short reductions over windows, written out term by term so that they run as a plain loop.
#pragma once

#include <span>

#include "fusers/kernels/draft.h"

namespace sinter {

/// A sum, a product or an extreme of the terms, as elementwise ops. If it `contracts`, it is a sum of products.
ExprId chain(IndexAlgebra& algebra, Op reduction, DType dtype, std::span<const ExprId> terms, bool contracts);

/// Whether the draft has only sums, products and extremes of a few points, whose results are not broadcast back.
bool is_worth_unrolling(const KernelDraft& draft);

/// The same program with chains of elementwise ops in place of such reductions.
ScalarProgram unroll_reductions(const ScalarProgram& program);

}  // namespace sinter
