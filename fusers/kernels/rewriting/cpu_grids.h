// Moving a program to the grid on which the CPU's vectors follow its memory.
#pragma once

#include <optional>

#include "fusers/kernels/draft.h"
#include "sinter/device.h"

namespace sinter {

/// `program`, whose draft is `draft`, on a better grid; nothing if there is none, or the device is not a CPU.
///
/// A flat loop that would gather becomes lines along one of its axes, so that no vector spans a carry. If memory also
/// runs along another axis, that one numbers the lines. A matmul with a few columns becomes its transpose, which is
/// thin.
std::optional<ScalarProgram> regrid_for_cpu(const ScalarProgram& program, const KernelDraft& draft,
                                            const DeviceProperties& device);

/// Whether a matmul with so many rows and columns is done as its transpose, which is thin.
bool is_turned_over(std::int64_t rows, std::int64_t columns, const DeviceProperties& device);

}  // namespace sinter
