// The math functions, each defined once for every target, in f32 and f64.
#pragma once

#include "codegen/val.h"

namespace sinter::codegen::math {

Val divide(const Val& a, const Val& b);
/// NumPy's, for floats: the remainder has the divisor's sign and is exact.
Val floor_divide(const Val& a, const Val& b);
Val remainder(const Val& a, const Val& b);

Val sqrt(const Val& x);
Val rsqrt(const Val& x);
Val hypot(const Val& a, const Val& b);

Val exp(const Val& x);
Val expm1(const Val& x);
Val sigmoid(const Val& x);
Val log(const Val& x);
Val log1p(const Val& x);
Val log2(const Val& x);
Val log10(const Val& x);
Val logaddexp(const Val& a, const Val& b);
Val pow(const Val& base, const Val& exponent);

Val erf(const Val& x);
Val erfc(const Val& x);

Val sin(const Val& x);
Val cos(const Val& x);
Val tan(const Val& x);
Val asin(const Val& x);
Val acos(const Val& x);
Val atan(const Val& x);
Val atan2(const Val& y, const Val& x);

Val sinh(const Val& x);
Val cosh(const Val& x);
Val tanh(const Val& x);
Val asinh(const Val& x);
Val acosh(const Val& x);
Val atanh(const Val& x);

}  // namespace sinter::codegen::math
