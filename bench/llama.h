// Decoding with a language model: one quantized matrix times a vector, and a whole step of Llama 3 8B.
#pragma once

#include <vector>

#include "bench/workloads.h"

namespace bench {

/// Below a `scale` of 1 there are fewer rows, and fewer and narrower layers.
std::vector<Workload> llama_workloads(double scale);

}  // namespace bench
