// Work that a stream has been given, and whether each of its results can be trusted.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/backend.h"
#include "runtime/check_words.h"
#include "runtime/failure.h"
#include "sinter/graph.h"

namespace sinter {

class Stream;
class Submission;
struct LoadedPlan;

/// The making of one value: a node of the graph that a submission ran.
struct Outcome {
  /// Null for a value that took no work, and may be for one that is known to be good.
  std::shared_ptr<Submission> submission;
  NodeId node = 0;

  /// Waits for the value, and throws if it or anything that it was computed from has failed.
  void wait() const;
};

/// A take, as its failure describes it.
struct IndexCheck {
  NodeId node = 0;
  int axis = 0;
  std::int64_t extent = 0;
  std::string_view tag;
  Location location;
};

/// The positions of the steps that a run did not skip, and a timestamp before each and after the last.
struct StepMarks {
  std::vector<std::size_t> steps;
  std::vector<std::shared_ptr<const Timestamp>> times;
};

/// One upload, or one run of a plan. It may be used from any thread.
///
/// Until it is settled it holds its plan, its check words and the outcomes of its inputs. Settling reduces all that to
/// one failure or none for each node, so a loop's results keep no history alive.
class Submission {
 public:
  /// What must last until the work is done.
  struct Unsettled {
    /// Null for an upload.
    std::shared_ptr<const LoadedPlan> plan;
    /// The graph's input nodes, leaving out those that are known to be good.
    std::vector<std::pair<NodeId, Outcome>> inputs;
    /// By slot. The words come from `word_pool`.
    std::vector<IndexCheck> checks;
    std::vector<MappedMemory> words;
    CheckWords* word_pool = nullptr;
    /// The runs that write the kept copies which this one reads. If one of them fails as a whole, so does this.
    std::vector<std::shared_ptr<Submission>> makers;
    /// Empty unless the run is timed.
    StepMarks marks;
  };

  /// `failure` is what went wrong while the work was being enqueued. If that was the signal itself, `fence` is null.
  Submission(const Stream& stream, std::shared_ptr<const Fence> fence, Unsettled unsettled, Failure failure)
      : stream_(&stream), fence_(std::move(fence)), unsettled_(std::move(unsettled)), failure_(std::move(failure)) {}

  [[nodiscard]] const Stream* stream() const { return stream_; }
  /// Whether the work has ended, well or badly.
  [[nodiscard]] bool done() const { return settled_ || fence_ == nullptr || fence_->reached(); }
  [[nodiscard]] bool settled() const { return settled_; }
  /// Whether it is settled, and nothing failed.
  [[nodiscard]] bool known_good() const { return settled_ && failure_ == nullptr && node_failures_.empty(); }

  /// Holds back the later work of another stream's queue until this is done.
  void precede(Queue& queue) const;
  /// Waits for the work, and says what went wrong with all of it. It takes no lock.
  Failure wait_for_fence() const;  // NOLINT(modernize-use-nodiscard): waiting is reason enough to call it.
  /// Waits for the work, and works out which results failed.
  void settle();
  /// Of a settled submission: why this node's value cannot be trusted.
  [[nodiscard]] const Failure& failure(NodeId node) const;
  /// Of a settled submission: why none of its work can be trusted.
  [[nodiscard]] const Failure& failure_of_all() const { return failure_; }

 private:
  void judge();

  const Stream* stream_;
  std::shared_ptr<const Fence> fence_;
  Unsettled unsettled_;
  std::atomic<bool> settled_ = false;
  /// Of the whole submission.
  Failure failure_;
  /// By node, or empty if none failed.
  std::vector<Failure> node_failures_;
};

}  // namespace sinter
