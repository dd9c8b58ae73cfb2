// A model's inputs and outputs, and checking tensors against them.
#pragma once

#include <vector>

#include "onnx/proto.h"

namespace sinter::onnx {

/// The types must be Sinter's.
std::vector<Port> ports_of(const std::vector<ValueInfo>& declared, const std::vector<TensorProto>& defaults);

/// Throws as `Model::operator()` says.
void check_inputs(const std::vector<Port>& ports, const NamedTensors& inputs, Device device);

}  // namespace sinter::onnx
