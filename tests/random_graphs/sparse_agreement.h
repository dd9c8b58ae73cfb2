// Sparse derivatives against the dense ones that the reference interpreter gives.
#pragma once

#include <functional>

#include "gtest/gtest.h"
#include "sinter/tensor.h"

namespace sinter::test {

using TensorFunction = std::function<Tensor(const Tensor&)>;

/// Whether every entry of the dense matrix at `x` that is a number other than 0 is in the sparse one, with its value.
testing::AssertionResult sparse_jacobian_agrees(const TensorFunction& function, const Tensor& x);
testing::AssertionResult sparse_hessian_agrees(const TensorFunction& function, const Tensor& x);

}  // namespace sinter::test
