// A training step of GPT-2 small in bf16, with AdamW, on 8 rows of 1,024 tokens, as in peers/torch_models.py.
#pragma once

#include "bench/workloads.h"

namespace bench {

/// Below a `scale` of 1 there are fewer tokens, fewer words and fewer layers.
Workload gpt2_train_workload(double scale);

}  // namespace bench
