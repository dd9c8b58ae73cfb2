// The tensors that a model is called with. They are made on the host, so a saved program needs no compiler for them.
#pragma once

#include <cstdint>

#include "cli/model.h"

namespace sinter::cli {

/// What becomes of an input that has no file and no default.
enum class Absent : std::uint8_t { kLeftOut, kMadeUp };

/// The signature that best fits the options, and its inputs on the default device.
Call make_call(const Model& model, const Options& options, Absent absent);

/// The same values in another dtype, converted by the host.
Tensor converted(const Tensor& x, DType dtype, Device device);

}  // namespace sinter::cli
