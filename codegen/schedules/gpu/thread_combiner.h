// Combines the accumulators of the GPU threads that share a result: by shuffles, then through shared memory, and then
// across the cluster.
#pragma once

#include <span>

#include "codegen/schedules/accumulators.h"
#include "codegen/targets/cuda_builder.h"

namespace sinter::codegen {

/// A workgroup is a rectangle of threads: across some results, and along the reduced dimension. Neighbouring threads,
/// like a vector's lanes, go the way that memory does: along a row, or across columns.
class ThreadCombiner {
 public:
  /// It is made at the start of the kernel, and takes the first `shared_bytes()` of shared memory.
  ThreadCombiner(GpuBuilder& gpu, const Frame& frame, std::span<const ReductionPass> passes);

  /// This thread's place, as u32: which of the workgroup's results it has, and its number among all that share it.
  [[nodiscard]] const Val& across() const { return across_; }
  [[nodiscard]] const Val& along() const { return along_; }
  [[nodiscard]] int result_lanes() const { return result_lanes_; }
  /// A multiple of 16.
  [[nodiscard]] int shared_bytes() const { return (banks_ * bank_bytes_) + (2 * cluster_bank_bytes_); }

  /// Gives every thread the combination of all their states.
  Vals combine(const Accumulators& accumulators, Vals state);
  /// Starts the body of a loop in which states are combined. `turn` is a u32 that goes up by one.
  void begin_turn(const Val& turn);

 private:
  /// The partial results of one reduction that meet in shared memory, once shuffles have done what they can.
  [[nodiscard]] int partials() const { return layout_.along_reduced / shuffled_; }
  [[nodiscard]] int slots_bytes(const Val& value) const;

  void exchange(std::span<const Val> values, std::span<Vals> gathered);
  Vals combine_cluster(const Accumulators& accumulators, const Vals& state);

  GpuBuilder& gpu_;
  const ThreadLayout& layout_;
  bool by_rows_;
  int result_lanes_;
  int spacing_;   // Between the numbers of threads that are neighbours along the reduced dimension.
  int shuffled_;  // The threads along it that share a subgroup.
  Val across_;
  Val along_;

  // Successive exchanges use different banks, so that one barrier serves each. With a single bank, values go singly.
  int banks_ = 1;
  int bank_bytes_ = 0;
  int cluster_bank_bytes_ = 0;
  Val first_bank_;
  int exchanges_ = 0;
  int cluster_exchanges_ = 0;
};

}  // namespace sinter::codegen
