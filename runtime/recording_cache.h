// Deciding when a run's launches are worth recording, and keeping the recordings.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "runtime/backend.h"
#include "runtime/loaded_plan.h"

namespace sinter {

/// The recordings of one queue, by their sequence of kernels. So a run that skips steps has recordings of its own, and
/// plans that differ only in sizes share theirs. It is used as the queue is, which must outlive it.
class RecordingCache {
 public:
  /// Fewer launches cost about as much one by one, and then the first starts sooner.
  static constexpr std::size_t kFewestLaunches = 6;
  /// Of all the sequences together. A driver keeps a few KiB for each launch in each recording.
  static constexpr std::size_t kMostLaunches = 8192;
  /// For each sequence. A loop that holds its last results while it makes the next goes round two sets of addresses, or
  /// four if it frees them in the order in which it took them.
  static constexpr std::size_t kMostArgumentSets = 4;

  explicit RecordingCache(Queue& queue) : queue_(&queue), kind_(queue.recordings()) {}

  /// Whether a run of the plan should collect its launches and offer them to `replay`.
  [[nodiscard]] bool suits(const LoadedPlan& plan) const;
  /// Enqueues the launches, which are of the plan's kernels, as one. If it returns false it has enqueued nothing.
  [[nodiscard]] bool replay(const LoadedPlan& plan, const LaunchList& launches);

 private:
  using Kernels = absl::Span<const LoadedKernel* const>;

  struct ArgumentSet {
    LaunchList launches;
    /// If there is one but it is not current, it holds the launches of a set that was here before.
    std::unique_ptr<Recording> recording;
    bool is_current = false;
  };

  struct Sequence {
    std::vector<const LoadedKernel*> kernels;
    /// Empty until there are sets. Till then `kernels` may dangle, and a false match only records a run early.
    decltype(LoadedPlan::kernels) owners;
    /// The most recently used first.
    std::vector<ArgumentSet> sets;
    bool refused = false;
  };

  void add_sequence(const std::vector<const LoadedKernel*>& kernels);
  bool replay_set(std::vector<ArgumentSet>& sets, const LaunchList& launches);

  Queue* queue_;
  Recordings kind_;
  /// The most recently used first.
  std::list<Sequence> sequences_;
  absl::flat_hash_map<Kernels, std::list<Sequence>::iterator> index_;
  std::size_t launches_ = 0;
};

}  // namespace sinter
