// Queues and fences as CUDA streams and events.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/backend.h"
#include "runtime/cuda/context.h"

namespace sinter::cuda {

/// Events that no fence is using. Taking one is much cheaper than creating one. It may be used from any thread.
class EventPool {
 public:
  explicit EventPool(const Context& context) : context_(context) {}
  ~EventPool();

  /// An event from the pool, or a new one.
  EventHandle take();
  /// The event may be pending: a stream that waits for it keeps the point at which it was recorded then.
  void give_back(EventHandle event);

 private:
  const Context& context_;
  std::mutex mutex_;
  std::vector<EventHandle> spare_;
};

/// Both arguments must outlive the queue and its fences.
std::unique_ptr<Queue> make_queue(const Context& context, EventPool& events);

/// Has a CUDA queue put its later work on the caller's `stream`, and returns the stream that it had. The new one is
/// made to wait for the old, so the queue's work stays in order.
StreamHandle redirect(Queue& queue, StreamHandle stream);
/// Goes back, in the same way, to a stream that `redirect` returned. The caller's is not touched again.
void restore(Queue& queue, StreamHandle stream) noexcept;

}  // namespace sinter::cuda
