// The derivative of each primitive, in both directions. An undefined tangent or cotangent is zero.
#pragma once

#include <cstdint>
#include <span>

#include "tensor/ops/recorder.h"
#include "tensor/tape.h"

namespace sinter {

/// How a primitive's floating result follows from its floating operands.
enum class Dependence : std::uint8_t {
  kFlat,    ///< Its derivative is zero wherever there is one.
  kLinear,  ///< It is linear in all of them together, at least piece by piece.
  kCurved,
};

Dependence dependence_of(Op op);

/// Whether a derivative passes between the step's results and this operand.
bool passes_derivative(const Tape& tape, const Tape::Step& step, std::size_t operand);

/// A primitive step at the point where it is differentiated.
struct StepSite {
  const Tape::Step& step;
  Recorder r;
  Tensors operands;
  Tensor result;
};

/// The result's tangent. One of the operands has one. Throws `kUnsupported` for a named op that has no decomposition.
Tensor push_forward(const StepSite& site, std::span<const Tensor> tangents);

/// What the result's cotangent adds to that of an operand. The step is no view.
Tensor pull_back(const StepSite& site, std::size_t operand, const Tensor& cotangent);
/// The same for a matmul, computed in transposed order. That suits an operand which is a transposed view.
Tensor pull_back_transposed(const StepSite& site, std::size_t operand, const Tensor& cotangent);

/// `factor` times the partial derivative of an elementwise op, which serves both directions.
Tensor times_partial(const StepSite& site, std::size_t operand, const Tensor& factor);

}  // namespace sinter
