// The operation that runs a registered kernel.
#pragma once

#include <memory>

#include "fusers/registered/matching.h"
#include "sinter/provider.h"

namespace sinter {

/// The segment reads the match's sources, and stores some of the call's outputs. The others go to scratch memory.
std::unique_ptr<Operation> make_kernel_step(const Graph& graph, const Segment& segment, const Matches& matches);

/// A saved step holds the kernel's name and the call. The code is always the one that is registered now. Throws
/// `kMissingProvider` if there is none, and `kVersionMismatch` if it has another revision.
std::unique_ptr<Operation> restore_kernel_step(const KernelRegistry& registry, ByteView state);

}  // namespace sinter
