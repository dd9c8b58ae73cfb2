// Merging a thread's accesses to neighbouring elements into single wide ones.
#pragma once

#include "fusers/kernels/lowering/scalar_program.h"

namespace sinter {

/// Rewrites the loads and stores whose indices differ by constants as aligned runs of at most `widest_bytes`.
/// A load may cover elements that nothing uses, but never reaches beyond its buffer.
void merge_into_runs(ScalarProgram& program, int widest_bytes);
/// The same for only those loads that are the same all along `Dim::kElement`.
void merge_common_loads(ScalarProgram& program, int widest_bytes);

}  // namespace sinter
