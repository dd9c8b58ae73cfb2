// The CPU's queue: a ring of tasks and a thread that works through it.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/cpu/thread_pool.h"

namespace sinter::cpu {

/// `pool` must outlive the queue.
std::unique_ptr<Queue> make_queue(ThreadPool& pool);

}  // namespace sinter::cpu
