// Horizontal fusion: launches of one kernel that do not wait for each other, as a single launch.
#pragma once

#include <span>
#include <vector>

#include "fusers/kernels/draft.h"
#include "sinter/device.h"

namespace sinter {

/// Equal for launches that can be packed together. Empty if this one would gain nothing.
Bytes packing_key(const Launch& launch, const DeviceProperties& device);

/// As few launches as the device's room for arguments allows. All of `members` have the same key.
std::vector<Launch> pack_launches(std::span<const Launch> members, const DeviceProperties& device);

}  // namespace sinter
