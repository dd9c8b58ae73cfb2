// Giving borrowed memory back to its owner once the work that uses it is done.
#pragma once

#include <functional>

#include "runtime/memory_pool.h"

namespace sinter {

// A release is the user's code, and may take locks of its own or use tensors. So the callers of these functions hold no
// lock. What a release throws is dropped, since it has no caller to go to.

/// Calls `release` now if all of `uses` are done, and otherwise leaves it to `release_ended_loans`.
void end_loan(MemoryPool::Uses uses, std::function<void()> release);

/// Calls the releases whose work has ended since. It waits for nothing, and costs one load when there are none.
void release_ended_loans();

}  // namespace sinter
