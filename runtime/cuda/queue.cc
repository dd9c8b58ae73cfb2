// Each call maps onto one or two of the driver's, which does the ordering and the staging of pageable memory.
#include "runtime/cuda/queue.h"

#include <atomic>
#include <utility>

#include "runtime/cuda/foreign.h"
#include "runtime/cuda/graph.h"
#include "runtime/cuda/kernel.h"
#include "sinter/error.h"

namespace sinter::cuda {

EventPool::~EventPool() {
  const ContextScope scope(context_);
  for (EventHandle event : spare_) driver().destroy_event.unchecked(event);
}

EventHandle EventPool::take() {
  EventHandle event = nullptr;
  const std::scoped_lock lock(mutex_);
  if (spare_.empty()) {
    const ContextScope scope(context_);
    driver().create_event(&event, kEventDisableTiming);
  } else {
    event = spare_.back();
    spare_.pop_back();
  }
  return event;
}

void EventPool::give_back(EventHandle event) {
  const std::scoped_lock lock(mutex_);
  spare_.push_back(event);
}

namespace {

/// The number of the latest of a queue's fences that is known to have been reached without a fault. That vouches for
/// all the earlier ones, so the driver need not be asked about them.
using Progress = std::atomic<std::uint64_t>;

class EventFence final : public Fence {
 public:
  /// `progress` is null for an event that is not one of a queue's fences.
  EventFence(const Context& context, EventPool& pool, std::shared_ptr<Progress> progress, std::uint64_t number)
      : context_(context), pool_(pool), event_(pool.take()), progress_(std::move(progress)), number_(number) {}
  ~EventFence() override { pool_.give_back(event_); }

  [[nodiscard]] EventHandle event() const { return event_; }

  [[nodiscard]] bool reached() const override { return ask(driver().query_event) != Status::kNotReady; }

  void wait() const override {
    const Status status = ask(driver().synchronize_event);
    // A driver that has shut down has no work left, and the process is ending.
    if (status != Status::kSuccess && status != Status::kDeinitialized) fail(status, "work on the CUDA device");
  }

 private:
  /// The first final answer stands: after a fault, the driver also reports it for events that came before.
  Status ask(const Entry<EventHandle>& question) const {
    if (outcome_ == Status::kNotReady) {
      Status unknown = Status::kNotReady;
      outcome_.compare_exchange_strong(unknown, find_out(question));
    }
    return outcome_;
  }

  Status find_out(const Entry<EventHandle>& question) const {
    if (progress_ != nullptr && *progress_ >= number_) return Status::kSuccess;
    const ContextScope scope(context_);
    const Status status = question.unchecked(event_);
    // If another thread has just stored a higher number, this loses only a short cut.
    if (progress_ != nullptr && status == Status::kSuccess && *progress_ < number_) *progress_ = number_;
    return status;
  }

  const Context& context_;
  EventPool& pool_;
  EventHandle event_;
  std::shared_ptr<Progress> progress_;
  std::uint64_t number_;
  mutable std::atomic<Status> outcome_ = Status::kNotReady;
};

class TimedEvent final : public Timestamp {
 public:
  explicit TimedEvent(const Context& context) : context_(context) {
    const ContextScope scope(context_);
    driver().create_event(&event_, kEventDefault);
  }
  TimedEvent(const TimedEvent&) = delete;
  TimedEvent& operator=(const TimedEvent&) = delete;

  ~TimedEvent() override {
    const ContextScope scope(context_);
    driver().destroy_event.unchecked(event_);
  }

  [[nodiscard]] EventHandle event() const { return event_; }

  [[nodiscard]] double seconds_since(const Timestamp& earlier) const override {
    const ContextScope scope(context_);
    float milliseconds = 0;
    driver().elapsed_milliseconds(&milliseconds, static_cast<const TimedEvent&>(earlier).event_, event_);
    return milliseconds / 1e3;
  }

 private:
  const Context& context_;
  EventHandle event_ = nullptr;
};

/// Whether the driver knows nothing of this memory, as it would had the caller pinned it.
bool is_pageable(const void* memory) {
  PointerAttribute attribute = PointerAttribute::kMemoryType;
  MemoryType type = MemoryType::kNone;
  void* value = &type;
  const Status status =
      driver().pointer_attributes.unchecked(1, &attribute, &value, reinterpret_cast<std::uintptr_t>(memory));
  return status == Status::kSuccess && type == MemoryType::kNone;
}

class StreamQueue final : public Queue {
 public:
  StreamQueue(const Context& context, EventPool& events) : context_(context), events_(events) {
    const ContextScope scope(context_);
    driver().create_stream(&own_stream_, kStreamNonBlocking);
    stream_ = own_stream_;
  }
  StreamQueue(const StreamQueue&) = delete;
  StreamQueue& operator=(const StreamQueue&) = delete;

  ~StreamQueue() override {
    const ContextScope scope(context_);
    driver().synchronize_stream.unchecked(own_stream_);
    driver().destroy_stream.unchecked(own_stream_);
  }

  void upload(Address destination, ByteView source) override {
    if (source.empty()) return;
    const ContextScope scope(context_);
    driver().copy_to_device(destination.value, source.data(), source.size(), stream_);
    // Pageable memory has been staged by now. Pinned memory is read only when the stream gets to the copy.
    if (!is_pageable(source.data())) driver().synchronize_stream(stream_);
  }

  void download(std::span<std::byte> destination, Address source) override {
    if (destination.empty()) return;
    const ContextScope scope(context_);
    driver().copy_to_host(destination.data(), source.value, destination.size(), stream_);
    driver().synchronize_stream(stream_);
  }

  void copy(Address destination, Address source, std::int64_t bytes) override {
    const ContextScope scope(context_);
    driver().copy(destination.value, source.value, bytes, stream_);
  }

  void launch(const LoadedKernel& kernel, std::uint32_t groups, ByteView arguments) override {
    static_cast<const ModuleKernel&>(kernel).launch(stream_, groups, arguments);
  }

  [[nodiscard]] Recordings recordings() const override { return Recordings::kPatchable; }

  std::unique_ptr<Recording> make_recording() override { return make_graph(context_, stream_); }

  void call_with_stream(const std::function<void(void*)>& function) override {
    const ContextScope scope(context_);
    function(stream_);
  }

  void wait_for(const std::shared_ptr<const Fence>& fence) override {
    const ContextScope scope(context_);
    driver().stream_wait_event(stream_, static_cast<const EventFence&>(*fence).event(), 0);
  }

  // A caller that names no stream is taken to use the legacy default one, as in DLPack. That in turn waits for every
  // stream that was not made non-blocking.
  void wait_for_lender() override {
    if (stream_ == own_stream_) wait_for(end_of(nullptr));
  }

  std::shared_ptr<const Timestamp> timestamp() override {
    auto mark = std::make_shared<TimedEvent>(context_);
    const ContextScope scope(context_);
    driver().record_event(mark->event(), stream_);
    return mark;
  }

  std::shared_ptr<const Fence> signal() override { return end_of(stream_, progress_, ++fences_); }

  StreamHandle redirect(StreamHandle stream) {
    check_stream(context_, stream);
    hand_over_to(stream);
    return std::exchange(stream_, stream);
  }

  void restore(StreamHandle stream) noexcept {
    try {
      hand_over_to(stream);
    } catch (const std::exception&) {
      // Waiting on the host keeps the order too. If the device has failed, the fences of the work will say so.
      const ContextScope scope(context_);
      driver().synchronize_stream.unchecked(stream_);
    }
    stream_ = stream;
  }

 private:
  std::shared_ptr<const EventFence> end_of(StreamHandle stream, std::shared_ptr<Progress> progress = nullptr,
                                           std::uint64_t number = 0) {
    auto fence = std::make_shared<EventFence>(context_, events_, std::move(progress), number);
    const ContextScope scope(context_);
    driver().record_event(fence->event(), stream);
    return fence;
  }

  /// Holds back the later work of `next` until the present stream has done what it has now.
  void hand_over_to(StreamHandle next) {
    if (next == stream_) return;
    const std::shared_ptr<const EventFence> end = end_of(stream_);
    const ContextScope scope(context_);
    driver().stream_wait_event(next, end->event(), 0);
  }

  const Context& context_;
  EventPool& events_;
  StreamHandle own_stream_ = nullptr;
  /// Where work goes. Null is the legacy default stream.
  StreamHandle stream_ = nullptr;
  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>(0);
  std::uint64_t fences_ = 0;
};

}  // namespace

std::unique_ptr<Queue> make_queue(const Context& context, EventPool& events) {
  return std::make_unique<StreamQueue>(context, events);
}

StreamHandle redirect(Queue& queue, StreamHandle stream) { return static_cast<StreamQueue&>(queue).redirect(stream); }

void restore(Queue& queue, StreamHandle stream) noexcept { static_cast<StreamQueue&>(queue).restore(stream); }

}  // namespace sinter::cuda
