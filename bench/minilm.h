// all-MiniLM-L6-v2 with random weights, on sentences of 128 tokens, as in peers/torch_models.py.
#pragma once

#include <cstdint>
#include <string>

#include "bench/workloads.h"

namespace bench {

/// Its output is the mean of each sentence's last states. Once `scale` leaves under one sentence, that gets shorter.
Workload minilm_workload(std::string name, sinter::DType dtype, std::int64_t batch, double scale);

}  // namespace bench
