// Noticing a change of the default device, without choosing or opening one.
#pragma once

#include <atomic>
#include <cstdint>

#include "sinter/device.h"

namespace sinter {

/// A number, never 0, that only this device has.
inline std::uint64_t device_number(Device device) {
  return ((static_cast<std::uint64_t>(device.kind) + 1) << 32) | static_cast<std::uint32_t>(device.index);
}

/// The number of the device that `set_default_device` was last given, or 0 if it has not been called.
inline constinit std::atomic<std::uint64_t> assigned_device = 0;

}  // namespace sinter
