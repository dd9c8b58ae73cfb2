// The work of `index_add`, for other ops to record under their own names.
#pragma once

#include "tensor/ops/recorder.h"

namespace sinter {

/// The operands are as `index_add` requires, `axis` counts from the start, and `source` has elements.
Tensor record_index_add(const Recorder& r, Tensor x, int axis, Tensor indices, Tensor source, long double alpha = 1);

}  // namespace sinter
