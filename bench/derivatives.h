// The derivatives of one function of 16 variables, at each of a million points.
#pragma once

#include <vector>

#include "bench/workloads.h"

namespace bench {

/// Its gradient, its Hessian-vector product and five Taylor coefficients. `scale` multiplies the points.
std::vector<Workload> derivative_workloads(double scale);

}  // namespace bench
