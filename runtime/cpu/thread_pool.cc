// The one file that sees oneTBB.
#include "runtime/cpu/thread_pool.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace sinter::cpu {

struct ThreadPool::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

ThreadPool::ThreadPool(int limit) : threads_(tbb::info::default_concurrency()) {
  if (limit > 0 && limit < threads_) threads_ = limit;
  arena_ = std::make_unique<Arena>(threads_);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::run(const MappedKernel& kernel, const void* arguments, std::uint32_t groups) {
  if (groups == 1 || threads_ == 1) {
    kernel.run(arguments, 0, groups);
    return;
  }
  using Range = tbb::blocked_range<std::uint32_t>;
  arena_->execute([&] {
    tbb::parallel_for(Range(0, groups), [&](const Range& part) { kernel.run(arguments, part.begin(), part.end()); });
  });
}

}  // namespace sinter::cpu
