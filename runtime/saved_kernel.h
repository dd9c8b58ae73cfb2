// A generated kernel as it travels to a process that may have neither a cache nor the compiler.
#pragma once

#include <tuple>

#include "ir/binary.h"

namespace sinter {

/// All that `KernelCache::load_saved` needs, under the description by which steps ask for it.
struct SavedKernel {
  /// An encoded `KernelDescription`.
  Bytes description;
  KernelBinary finalized;
  /// What the compiler gave, for a driver that refuses `finalized`: the PTX of a cubin. Without code if they are one.
  KernelBinary generated;
};

auto fields(Record<SavedKernel> auto& k) { return std::tie(k.description, k.finalized, k.generated); }

}  // namespace sinter
