// The settings that every op, evaluation or compiled call reads, where that takes no lock.
#pragma once

#include <atomic>
#include <cstdint>

#include "sinter/device.h"
#include "sinter/settings.h"

namespace sinter {

/// A number, never 0, that only this device has.
inline std::uint64_t device_number(Device device) {
  return ((static_cast<std::uint64_t>(device.kind) + 1) << 32) | static_cast<std::uint32_t>(device.index);
}

/// The number of the device that `set_default_device` was last given, or 0 if it has not been called.
inline constinit std::atomic<std::uint64_t> assigned_device = 0;

/// `set_limits` keeps them equal to `Limits::pending_ops` and `Limits::pending_bytes`.
struct PendingLimits {
  std::atomic<std::int64_t> ops = Limits().pending_ops;
  std::atomic<std::int64_t> bytes = Limits().pending_bytes;
};

inline constinit PendingLimits pending_limits;

/// `tuning().seconds`.
double tuning_budget();

}  // namespace sinter
