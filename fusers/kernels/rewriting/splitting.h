// Split reductions: one kernel reduces parts of the reduced dimension into scratch memory, and a second combines them.
// There are no atomics, so results repeat bit for bit.
#pragma once

#include <cstdint>

#include "fusers/kernels/draft.h"
#include "fusers/kernels/lowering/scalar_program.h"

namespace sinter {

struct SplitReduction {
  KernelDraft partial;
  KernelDraft combining;
  std::int64_t scratch_bytes = 0;
};

/// A matmul with its depth cut into `parts`, as further matrices of the batch. Neither kernel is scheduled.
SplitReduction split_matmul(const ScalarProgram& program, std::int64_t parts);

/// `scheduled` is the program's draft, with several parts. The partial kernel takes on its schedule.
SplitReduction split_reduction(ScalarProgram program, const KernelDraft& scheduled);

struct SplitColumnSums {
  /// The whole row kernel, which leaves each thread's column sums in scratch.
  KernelDraft partial;
  ScalarProgram combining;
};

/// `scheduled` is the program's draft, which has column sums.
SplitColumnSums split_column_sums(ScalarProgram program, const KernelDraft& scheduled);

}  // namespace sinter
