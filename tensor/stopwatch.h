// Timing trials by a device's own clock, on data that is made up for them.
#pragma once

#include <memory>

#include "passes/tuning/trial.h"
#include "runtime/device_context.h"

namespace sinter {

/// It uses the calling thread's stream, and holds the inputs of its latest trials for as long as it lives.
std::unique_ptr<Stopwatch> make_stopwatch(DeviceContext& device);

/// The bytes of a trial's input: floats from 1/16 to 1, indices within their bound, and other integers from 1 to 100.
Bytes made_up_data(const TrialInput& input);

}  // namespace sinter
