// Recordings as command buffers that are submitted again and again.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/vulkan/argument_slots.h"
#include "runtime/vulkan/recorder.h"

namespace sinter::vulkan {

/// A recording for the queue that has this recorder and these slots. The arguments must outlive it.
std::unique_ptr<Recording> make_reusable_commands(const LogicalDevice& device, Timeline& timeline, Recorder& recorder,
                                                  ArgumentSlots& slots);

}  // namespace sinter::vulkan
