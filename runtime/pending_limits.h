// The two of `Limits` that recording an op reads, where that takes no lock.
#pragma once

#include <atomic>
#include <cstdint>

#include "sinter/settings.h"

namespace sinter {

/// `set_limits` keeps them equal to `Limits::pending_ops` and `Limits::pending_bytes`.
struct PendingLimits {
  std::atomic<std::int64_t> ops = Limits().pending_ops;
  std::atomic<std::int64_t> bytes = Limits().pending_bytes;
};

inline constinit PendingLimits pending_limits;

}  // namespace sinter
