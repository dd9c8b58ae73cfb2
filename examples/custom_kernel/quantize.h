// The op "quantize": rounds each element of `x` to the nearest of `levels * scale`.
//
// inputs      x, f32 of any shape; levels, f32 of one axis, all finite.
// attributes  scale, a number.
// outputs     code, the i32 position of the first nearest level; error, x less that level. Both have the shape of x.
#pragma once

#include <sinter/custom_op.h>

namespace example {

inline constexpr const char* kQuantize = "quantize";

/// The op, with its shape rule and its decomposition.
sinter::CustomOp define_quantize();

/// Registers its kernels for the CPU, CUDA and Vulkan. Call it before the first tensor op.
void register_quantize_kernels();

}  // namespace example
