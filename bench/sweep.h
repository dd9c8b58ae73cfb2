// Workloads at a size that their name gives. peers/workloads.py reads the same names.
#pragma once

#include <string>
#include <vector>

#include "bench/workloads.h"

namespace bench {

/// The points of the usual sweep: both ops and both dtypes, at lengths from 8 to 262,144.
std::vector<std::string> sweep_names();

/// The bf16 matmuls of 20 layers of real models.
std::vector<std::string> layer_names();

/// The workload that `OP:DTYPE:SIZE` names. The size is a row length for `softmax` and `layer_norm`, whose input has
/// about 256 MiB at scale 1; rows, depth and columns for `matmul`, as in `128x384x1536`; and a batch for `minilm`.
/// Throws `std::invalid_argument` for any other name.
Workload sweep_point(const std::string& name, double scale);

}  // namespace bench
