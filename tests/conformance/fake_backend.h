// Backends that are the CPU's in all but their declarations, their kernels and some chosen flaw.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sinter/backend.h"
#include "sinter/kernel.h"

namespace sinter::test {

struct FakeBackend {
  std::string name;
  Capabilities capabilities;
  /// They are registered for this backend.
  std::vector<Kernel> kernels;
  bool loads_generated_code = false;
  /// Added to the address of every allocation.
  std::uint64_t misalignment = 0;
  /// Its queues round down the address of a download to a multiple of 4.
  bool downloads_whole_words = false;
  std::optional<MemoryUsage> memory;
  std::function<void(DeviceProperties&)> change_properties;
};

/// Registers the backend and its kernels, and returns its device.
Device register_fake(const FakeBackend& fake);

}  // namespace sinter::test
