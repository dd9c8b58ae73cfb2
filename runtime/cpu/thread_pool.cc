// The one file that sees oneTBB.
#include "runtime/cpu/thread_pool.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#ifdef SINTER_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace sinter::cpu {
namespace {

// ThreadSanitizer cannot see how oneTBB orders its threads, so this file is not instrumented, and tells it the outcome:
// what comes before a `send` happens before what follows a later `receive`.
struct Handover {
#ifdef SINTER_THREAD_SANITIZER
  void send() { __tsan_release(this); }
  void receive() { __tsan_acquire(this); }
#else
  void send() {}
  void receive() {}
#endif
};

}  // namespace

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
  Handover work;
  Handover results;
  const auto run_part = [&](const Range& part) {
    work.receive();
    kernel.run(arguments, part.begin(), part.end());
    results.send();
  };
  work.send();
  arena_->execute([&] { tbb::parallel_for(Range(0, groups), run_part); });
  results.receive();
}

}  // namespace sinter::cpu
