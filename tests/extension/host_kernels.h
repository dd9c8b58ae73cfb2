// Writing small host kernels for tests.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "sinter/sinter.h"

namespace sinter::test {

/// A kernel that applies `function` to each element of one f32 input.
inline Kernel map_kernel(std::string op, std::string name, std::function<float(float, const OpAttributes&)> function) {
  const auto run = [function = std::move(function)](const KernelCall& call, const KernelBuffers& buffers) {
    for (std::int64_t i = 0; i < element_count(call.outputs[0].shape); ++i) {
      buffers.outputs[0].as<float>()[i] = function(buffers.inputs[0].as<float>()[i], call.attributes);
    }
  };
  return {.op = std::move(op), .name = std::move(name), .backend = "cpu", .dtypes = {f32}, .code = HostCode{run}};
}

/// The shape rule of an op whose one output is like its first input.
inline std::vector<TensorType> like_first(std::span<const TensorType> inputs, const OpAttributes& /*attributes*/) {
  return {inputs.front()};
}

inline Tensor floats(const std::vector<float>& values, Device device = Device::cpu()) {
  return tensor(values, {std::ssize(values)}, device);
}

}  // namespace sinter::test
