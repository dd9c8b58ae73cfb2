// A thread's ordered work on one device: uploads, downloads and runs of plans.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/backend.h"
#include "runtime/check_words.h"
#include "runtime/executor.h"
#include "runtime/in_flight.h"
#include "runtime/loaded_plan.h"
#include "runtime/memory_pool.h"
#include "runtime/submission.h"

namespace sinter {

/// A value that is in a device's memory, or will be when the work that has been enqueued is done.
struct Storage {
  /// Null for a value with no elements.
  std::shared_ptr<Buffer> buffer;
  Outcome outcome;
};

/// What differs between two runs of a plan.
struct RunArguments {
  /// By slot.
  InputBuffers buffers;
  std::vector<std::uint64_t> scalars;
  std::vector<IndexCheck> checks;
  /// How each input node came to be, leaving out those that are known to be good.
  std::vector<std::pair<NodeId, Outcome>> inputs;
  GivenResult given_result;
  /// Whether the run is one of tuning's, which no `RunLog` sees.
  bool is_trial = false;
};

/// Puts a backend's queue in order with the other streams, and keeps alive what its work needs. It is meant for one
/// thread at a time, but is safe for more.
class Stream {
 public:
  /// The arguments must outlive the stream, and the stream every use of `memory`.
  Stream(Backend& backend, MemoryPool& memory, CheckWords& check_words)
      : device_(&backend.properties()),
        queue_(backend.make_queue()),
        executor_(*queue_),
        memory_(&memory),
        check_words_(&check_words) {}

  /// Copies `data`, which is not empty, to a new buffer.
  Storage upload(ByteView data);
  /// Waits for the start of a value's bytes. Throws if the value has failed.
  void download(std::span<std::byte> destination, const Storage& source);
  /// The value that is in a borrowed buffer once this stream has got to this point.
  Storage borrow(std::shared_ptr<Buffer> buffer);
  /// Enqueues a copy of a value to the caller's memory, which may overlap it. Its outcome does not include the value's
  /// own. It must not be enqueued at the same moment as a run that shares the source.
  Outcome copy(Address destination, std::int64_t bytes, const Storage& source);

  /// Enqueues a plan, and returns the value of each of its deliveries. If this throws, the inputs are as they were.
  /// Runs that share a buffer must not be enqueued at the same moment.
  std::vector<Storage> run(const std::shared_ptr<const LoadedPlan>& plan, RunArguments arguments);

  /// Waits until the host is not too far ahead of the device. Call it before `run`, holding no lock.
  void throttle();
  /// Waits for all the work. Failures stay with the values that they have spoilt.
  void synchronize();

  /// Whether the work is this stream's, and so comes before whatever it enqueues next.
  [[nodiscard]] bool made(Use use) const { return use.stream == &in_flight_; }

  /// Calls `use` with the queue, for what only one backend can do. It must leave the queue's work in order.
  template <typename Use>
  auto with_queue(const Use& use) {
    const std::lock_guard lock(mutex_);
    return use(*queue_);
  }

 private:
  void wait_for(const std::shared_ptr<Submission>& submission);
  void wait_to_write(const Buffer& buffer);
  template <typename Enqueue>
  Failure submit(Submission::Unsettled unsettled, std::int64_t uploaded_bytes, const Enqueue& enqueue);

  const DeviceProperties* device_;
  std::unique_ptr<Queue> queue_;
  Executor executor_;
  MemoryPool* memory_;
  CheckWords* check_words_;

  std::mutex mutex_;
  InFlight in_flight_;
  /// What the queue was last told to wait for, which is often what made the next input too.
  std::shared_ptr<Submission> last_awaited_;
};

}  // namespace sinter
