// Reductions over any set of axes. The result drops those axes, or with `keepdims` keeps them with extent 1.
// Floats accumulate in f32 or wider.
#pragma once

#include "sinter/operand.h"
#include "sinter/tensor.h"

namespace sinter {

/// The sum, which is 0 over nothing. That of integers or booleans is i64.
SINTER_API Tensor sum(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                      Location location = Location::current());
/// The product, which is 1 over nothing. That of integers or booleans is i64.
SINTER_API Tensor prod(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                       Location location = Location::current());
/// The mean, which is NaN over nothing. That of integers or booleans is f32.
SINTER_API Tensor mean(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                       Location location = Location::current());
/// The sum of squared deviations from the mean, over the count less `correction`; 1 gives the sample variance.
SINTER_API Tensor var(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false, double correction = 0,
                      Location location = Location::current());
/// The square root of `var`.
SINTER_API Tensor std(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false, double correction = 0,
                      Location location = Location::current());

/// The greatest element, or NaN if there is one. Over nothing it is an error.
SINTER_API Tensor max(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                      Location location = Location::current());
/// The least element, or NaN if there is one. Over nothing it is an error.
SINTER_API Tensor min(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                      Location location = Location::current());
/// The i64 row-major position, among `axes`, of the first NaN or else of the first greatest element.
SINTER_API Tensor argmax(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                         Location location = Location::current());
/// The i64 row-major position, among `axes`, of the first NaN or else of the first least element.
SINTER_API Tensor argmin(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                         Location location = Location::current());

/// Whether some element is not zero.
SINTER_API Tensor any(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                      Location location = Location::current());
/// Whether no element is zero.
SINTER_API Tensor all(Tensor x, const Axes& axes = Axes::all(), Flag keepdims = false,
                      Location location = Location::current());

}  // namespace sinter
