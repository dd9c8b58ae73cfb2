// Running a plan's steps: giving each place an address, and each operation its `RunContext`.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/loaded_plan.h"
#include "runtime/memory_pool.h"
#include "runtime/recording_cache.h"
#include "runtime/submission.h"

namespace sinter {

/// The caller's memory, if `buffer` is not null, that is to hold one of `Plan::results`.
struct GivenResult {
  std::size_t index = 0;
  std::shared_ptr<Buffer> buffer;
};

/// A run's inputs by slot, as references to their owners' pointers, which must stay as they are until it is enqueued.
using InputBuffers = absl::InlinedVector<std::reference_wrapper<const std::shared_ptr<Buffer>>, 8>;

/// The buffers of one run. They are all allocated before anything is launched, so that running out changes nothing.
struct RunMemory {
  static RunMemory allocate(const Plan& plan, const InputBuffers& inputs, const GivenResult& given, MemoryPool& pool,
                            const Stream& stream);

  /// The buffer that holds the place.
  [[nodiscard]] const std::shared_ptr<Buffer>& buffer(Place place) const;
  /// `Buffer::add_use` for all of them.
  void add_use(Use use) const;
  /// Once the run is enqueued: leaves the results of its kept steps with their inputs, unless `maker` is null because
  /// it failed, and drops what was kept from the inputs that it overwrites.
  void update_kept_copies(const Plan& plan, const std::shared_ptr<Submission>& maker) const;
  /// Whether an earlier run has written the result.
  [[nodiscard]] bool is_ready(std::size_t result) const { return !ready.empty() && ready[result]; }

  std::span<const InputBuffers::value_type> inputs;
  absl::InlinedVector<std::shared_ptr<Buffer>, 4> results;
  /// Null if the plan needs none.
  std::shared_ptr<Buffer> arena;
  /// For each result, whether it is a kept copy from an earlier run; empty if none is.
  std::vector<bool> ready;
  /// Those of the earlier runs that are not yet known to have succeeded.
  std::vector<std::shared_ptr<Submission>> makers;
};

/// Puts runs on one queue, which must outlive it. A long plan's launches are collected first, so that they can be
/// replayed as one.
class Executor {
 public:
  explicit Executor(Queue& queue) : queue_(&queue), recordings_(queue) {}

  /// Enqueues every step whose result is not ready. What an operation throws becomes `kProviderFailed`, unless it is an
  /// `Error`. The steps are timed, and so launched one by one, if `marks` is not null.
  void execute(const LoadedPlan& plan, const RunMemory& memory, std::span<const std::uint64_t> scalars,
               std::span<const MappedMemory> check_words, StepMarks* marks);
  /// How many steps of the latest run have begun, the one that threw among them.
  [[nodiscard]] std::size_t steps_begun() const { return steps_begun_; }

 private:
  void enqueue_collected(const LoadedPlan& plan);

  Queue* queue_;
  RecordingCache recordings_;
  std::size_t steps_begun_ = 0;
  /// Of the present run, and kept for their capacity: its addresses, its launches, and for each step the number of
  /// those up to its end.
  std::vector<Address> addresses_;
  LaunchList collected_;
  std::vector<std::size_t> step_ends_;
};

}  // namespace sinter
