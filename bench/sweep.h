// Softmax and layer norm at any row length. peers/workloads.py reads the same names.
#pragma once

#include <string>
#include <vector>

#include "bench/workloads.h"

namespace bench {

/// The points of the usual sweep: both ops and both dtypes, at lengths from 8 to 262,144.
std::vector<std::string> sweep_names();

/// The workload that `OP:DTYPE:LENGTH` names, such as `softmax:bf16:4097`. At scale 1, its input has about 256 MiB.
/// Throws `std::invalid_argument` for any other name.
Workload sweep_point(const std::string& name, double scale);

}  // namespace bench
