// The bound on laziness: `Limits::pending_ops` and `Limits::pending_bytes`.
#pragma once

#include "tensor/lazy_value.h"

namespace sinter {

/// Works out the backlog of a value that has just been given its operands, and says whether `enforce_budget` should
/// look at it. The value is not shared yet, so this needs no lock.
bool charge_to_budget(LazyValue& value);

/// Measures the work that `tensor` waits for, and starts it if it is over the budget. If that fails the tensor stays
/// pending, and whoever asks for it gets the error.
void enforce_budget(const Tensor& tensor);

}  // namespace sinter
