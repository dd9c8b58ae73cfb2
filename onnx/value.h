// A value in a model. A small one that follows from constants and shapes alone is *known* on the host.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sinter/operation.h"
#include "sinter/tensor.h"

namespace sinter::onnx {

struct Node;

/// Room for any shape, or the pads of all its axes.
inline constexpr std::int64_t kMostKnownElements = 2 * kMaxRank;

struct Value {
  static Value of(Tensor tensor) { return {tensor.dtype(), tensor.shape(), std::move(tensor)}; }

  /// On `device`. A single known number is a fill, which takes no memory.
  [[nodiscard]] Tensor on(Device device) const;
  /// The elements. Unless they are known this computes them, and throws `kTracedValue` if that cannot be done yet,
  /// and `kUnsupported` for over 2^26.
  [[nodiscard]] std::vector<long double> numbers() const;
  /// The element, if it is known and the only one.
  [[nodiscard]] std::optional<long double> known_number() const;

  DType dtype = f32;
  Shape shape;
  /// On the model's device. A known value may have none.
  Tensor tensor;
  std::optional<Bytes> known;
  /// What made it, if it is the only result, so that an op can recognise the composition that it ends.
  const Node* node = nullptr;
  std::vector<const Value*> operands;
};

}  // namespace sinter::onnx
