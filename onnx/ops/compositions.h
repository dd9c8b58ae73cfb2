// Recognising what exporters write out op by op, where Sinter's own composition is faster.
//
// The last op looks back at what made its operands. Ops are lazy, so those that it passes over cost nothing.
#pragma once

#include <optional>

#include "onnx/ops/call.h"

namespace sinter::onnx {

/// At a `Mul` that ends a GELU by `Erf` or by `Tanh`.
std::optional<Tensor> recognize_gelu(const Call& product);

/// At the `MatMul` of a softmax of scores. Exporters scale the queries and the transposed keys, which would be stored.
std::optional<Tensor> recognize_attention(const Call& product);

}  // namespace sinter::onnx
