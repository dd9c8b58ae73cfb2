// What libsinter exports for libsinter_conformance and libsinter_onnx alone. They are built together, so this is no
// stable interface.
#pragma once

#include <span>

#include "sinter/backend.h"
#include "tensor/record.h"

namespace sinter::hooks {

/// Records one primitive of `node`'s op, dtype, shape and attributes, unchecked. The attributes leave out a slot, and
/// those of a scalar are its bits.
SINTER_API Tensor record_primitive(const Node& node, std::span<Tensor> operands, Device device);

/// As `sinter::snapshot`.
SINTER_API GraphSnapshot snapshot(std::span<const Tensor> outputs);

/// The elements of a tensor, by the reference interpreter. It compiles nothing.
SINTER_API Bytes interpret(const Tensor& x);

/// The backend that runs the device's tensors.
SINTER_API Backend& backend_of(Device device);

/// Compiles one of `Operation::kernels`, using no cache.
SINTER_API KernelBinary compile(const Target& target, ByteView description);

}  // namespace sinter::hooks
