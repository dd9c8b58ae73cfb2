// The steps of exp, for the functions that are built on it.
#pragma once

#include "codegen/math/floats.h"

namespace sinter::codegen::math {

/// Beyond this, exp(-x) rounds to zero and even half of exp(x) overflows.
inline double exp_limit(const Val& x) { return by_type(x, 105.0, 746.0); }

/// A number as `n` ln 2 + `rest`, with |rest| at most about ln(2)/2.
struct ExpArgument {
  Whole n;
  Val rest;
};
/// `x` is within `exp_limit`.
ExpArgument reduce_exp_argument(const Val& x);

/// exp(rest) and exp(rest) - 1, for the rest of an `ExpArgument`.
Val reduced_exp(const Val& rest);
Val reduced_expm1(const Val& rest);

}  // namespace sinter::codegen::math
