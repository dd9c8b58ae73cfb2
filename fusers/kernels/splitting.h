// Split reductions: one kernel reduces parts of the reduced dimension into scratch memory, and a second combines them.
// There are no atomics, so results repeat bit for bit.
#pragma once

#include <cstdint>

#include "fusers/kernels/draft.h"
#include "fusers/kernels/lowering.h"

namespace sinter {

struct SplitReduction {
  /// Already scheduled.
  KernelDraft partial;
  /// Still to be scheduled.
  KernelDraft combining;
  std::int64_t scratch_bytes = 0;
};

/// `scheduled` is the program's draft, with several parts.
SplitReduction split_reduction(ScalarProgram program, const KernelDescription& scheduled);

}  // namespace sinter
